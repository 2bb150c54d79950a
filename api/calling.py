"""What the command line, HTTP and forms share in calling an operation."""

from collections.abc import Callable, Mapping
from typing import Any

from spectrail.errors import IntegrityError
from spectrail.messages import Spelling
from spectrail.workflows.audit.verifying import failed_verification
from spectrail.workflows.declaring.operation import OPERATIONS, Operation
from spectrail.workflows.declaring.parameters import Parameter
from spectrail.workflows.session import Session


def outcome(
    operation: Operation, workspace: Callable[[], Session | None], arguments: Mapping[str, Any]
) -> Any:
    """Run an operation. What is too damaged to open has failed its verification."""
    try:
        return operation.run(workspace(), arguments)
    except IntegrityError as error:
        if operation.command != "verify":
            raise
        return failed_verification(error)


class Typed(Spelling):
    """A spelling in which values are typed as text, during one operation or outside any."""

    def __init__(self, *operations: Operation) -> None:
        self._operations = operations

    def parameter(self, name: str) -> Parameter:
        """Return the parameter of that name. A remedy may name another operation's."""
        own = (each.parameters[name] for each in self._operations if name in each.parameters)
        others = (each.parameters.get(name) for each in OPERATIONS.values())
        options = (other for other in others if other and not other.positional)
        return next(own, None) or next(options, None) or Parameter(name, str)

    @staticmethod
    def texts(value: object) -> list[str]:
        match value:
            case None | True:
                return []
            case Mapping():
                return [f"{name}={item}" for name, item in value.items()]
            case tuple():
                return [":".join(map(str, value))]
        return list(map(str, value if isinstance(value, list) else [value]))
