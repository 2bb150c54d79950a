"""Routes: batch monitoring, end points and designed calibration."""

from fastapi import APIRouter

router = APIRouter(tags=["process"])
