"""What this subject adds to `Workspace`, `show` and `replay`."""

from collections.abc import Callable, Iterator
from typing import Any

from spectrail.kg.process import BatchCheck, BatchModel, Design, EndPoint
from spectrail.kg.record import Record
from spectrail.workflows.process import batch_checks, batch_models, designs, endpoints, simulating
from spectrail.workflows.session import Session


class ProcessVerbs(Session):
    """Batch monitoring, end points and designed calibration."""

    design = staticmethod(designs.design)
    simulate = staticmethod(simulating.simulate)
    save_design = designs.save_design
    train_batch_model = batch_models.train_batch_model
    check_batch = batch_checks.check_batch
    target_end_point = endpoints.target_end_point
    blend_end_point = endpoints.blend_end_point
    uniformity_end_point = endpoints.uniformity_end_point


VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {
    BatchModel: batch_models.batch_model_summary,
    BatchCheck: batch_checks.batch_result,
    EndPoint: endpoints.end_point_result,
    Design: designs.saved_plan,
}
REPLAYS: dict[type[Record], Callable[[Session, Any], Iterator[tuple[str, Any, Any]]]] = {
    BatchModel: batch_models.replay_batch_model,
    BatchCheck: batch_checks.replay_batch_check,
    EndPoint: endpoints.replay_end_point,
    Design: designs.replay_design,
}
