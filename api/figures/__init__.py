"""Plots, each written once for pages, reports and notebooks."""

from spectrail.api.figures.figure import BLUE, GREEN, GREY, ORANGE, RED, Figure, axis_title

__all__ = ["BLUE", "GREEN", "GREY", "ORANGE", "RED", "Figure", "axis_title"]
