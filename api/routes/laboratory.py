"""Routes: chromatograms, glycans and stability: where reference values come from."""

from fastapi import APIRouter

router = APIRouter(tags=["laboratory"])
