"""Routes: running on a stream of spectra."""

from fastapi import APIRouter

router = APIRouter(tags=["live"])
