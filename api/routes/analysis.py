"""Routes: looking at data and models: exploration, comparison, explanation and resampling."""

from fastapi import APIRouter

router = APIRouter(tags=["analysis"])
