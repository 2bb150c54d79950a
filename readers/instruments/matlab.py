"""MATLAB files: Eigenvector DataSet objects, and plain matrices saved beside their axis."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spectrail.messages import option
from spectrail.readers.axes import unit_in
from spectrail.readers.instruments.file import Floats, InstrumentFile
from spectrail.readers.instruments.matlab_container import is_mat_file, load_variables
from spectrail.readers.rows import ReferenceRow

FORMAT = "MATLAB"

_AXIS_NAME = re.compile(r"wave|axis|lambda|shift|freq|(?<![a-z])(wn|wl|nm|cm)s?(?![a-z])", re.I)
_SHORT_AXIS_NAMES = ("x", "w", "v", "wv")  # these could also hold a value for each sample


@dataclass(frozen=True, slots=True)
class _Matrix:
    """Numbers with a row for each sample, and what the file says about them."""

    values: Any
    axis: Floats | None = None
    axis_label: str = ""
    rival_axes: tuple[str, ...] = ()
    layout: str = ""  # how a plain matrix was paired with its axis
    description: str = ""
    column_labels: list[str] = field(default_factory=list)
    row_facts: dict[str, list[Any]] = field(default_factory=dict)


recognises = is_mat_file


def read(file: InstrumentFile) -> None:
    variables = _flattened(load_variables(file))
    matrices = _matrices(variables)
    if not matrices:
        raise file.unusable("no matrix or DataSet", "Save the spectra as a two-way matrix.")
    # Those with an axis first, then the largest; equals stay in file order.
    names = sorted(matrices, key=lambda n: (matrices[n].axis is None, -matrices[n].values.size))
    name = file.choose(names, "variable")
    matrix = matrices[name]
    if matrix.axis is None and file.options.sheet is None:
        raise file.unusable(
            f"only bare matrices without an axis ({', '.join(names)})",
            "Save a vector such as `wavelengths` beside the spectra, or name a matrix with "
            f"{option('sheet')} to read its rows against channel numbers.",
        )
    if matrix.rival_axes:
        raise file.unusable(
            f"several axes that fit {name} ({matrix.axis_label}, {', '.join(matrix.rival_axes)})",
            "Save the spectra with their own axis alone.",
        )
    if matrix.layout:
        file.note(f"the {matrix.layout} of {name} were read against {matrix.axis_label}.")
    count, points = matrix.values.shape
    file.reserve(count, points)
    axis = np.arange(1.0, points + 1) if matrix.axis is None else matrix.axis
    prose = [matrix.description, *(" ".join(_texts(value)) for value in variables.values())]
    unit = unit_in(matrix.axis_label) or _unit_in_prose(file, axis, " ".join(prose))
    properties = _properties(file, matrices, name)
    wanted = {header.casefold(): unit for header, unit in file.options.references.items()}
    for index, values in enumerate(np.ascontiguousarray(matrix.values, np.float64)):
        attributes = {key: facts[index] for key, facts in matrix.row_facts.items()}
        references = []
        for label, column in properties.items():
            value = float(column[index])
            if math.isfinite(value) and label.casefold() in wanted:
                place, given = f"{file.name}, spectrum {index + 1}", wanted[label.casefold()]
                references.append(ReferenceRow(place=place, analyte=label, unit=given, value=value))
            elif math.isfinite(value):
                attributes[label] = value
        file.add(
            axis,
            values,
            unit=unit,
            technique="raman" if "raman" in matrix.axis_label.lower() else None,
            attributes=attributes | {"variable": name},
            references=tuple(references),
        )


def _fields(value: Any) -> dict[str, Any]:
    names = value.dtype.names if value.size == 1 else None
    return {name: value.flat[0][name] for name in names or ()}


def _is_data_set(value: Any) -> bool:
    return {"data", "axisscale"} <= _fields(value).keys()


def _flattened(variables: dict[str, Any]) -> dict[str, Any]:
    """Bring the fields of plain structs to the top, as `name.field`."""
    flat: dict[str, Any] = {}
    for name, value in variables.items():
        if _fields(value) and not _is_data_set(value):
            flat |= _flattened({f"{name}.{key}": inner for key, inner in _fields(value).items()})
        else:
            flat[name] = value
    return flat


def _is_numeric(value: Any) -> bool:
    return bool(value.dtype.kind in "fiu" and value.ndim == 2 and value.size)


def _texts(value: Any) -> list[str]:
    return [str(line).strip() for line in value.ravel()] if value.dtype.kind == "U" else []


def _matrices(variables: dict[str, Any]) -> dict[str, _Matrix]:
    numeric = {name: value for name, value in variables.items() if _is_numeric(value)}
    axes: dict[int, dict[str, Floats]] = {}
    for name, value in numeric.items():
        own = name.rpartition(".")[2]
        if min(value.shape) == 1 < value.size and (
            own in _SHORT_AXIS_NAMES or _AXIS_NAME.search(own)
        ):
            vector = value.ravel().astype(np.float64)
            if (np.diff(vector) > 0).all() or (np.diff(vector) < 0).all():
                axes.setdefault(value.size, {})[name] = vector
    matrices = {}
    for name, value in variables.items():
        if _is_data_set(value) and _is_numeric(_fields(value)["data"]):
            matrices[name] = _data_set(_fields(value))
        elif name in numeric and value.size > 1 and name not in axes.get(value.size, ()):
            matrices[name] = _plain_matrix(name, value, axes)
    return matrices


def _plain_matrix(name: str, values: Any, axes: dict[int, dict[str, Floats]]) -> _Matrix:
    """Pair a matrix with the one axis that fits it, looking in its own struct first."""
    for layout, turned in (("rows", values), ("columns", values.T)):
        count, points = turned.shape
        fitting = {
            key: axis
            for key, axis in axes.get(points, {}).items()
            if points > count or key.rpartition(".")[2] not in _SHORT_AXIS_NAMES
        }
        beside = [key for key in fitting if key.rpartition(".")[0] == name.rpartition(".")[0]]
        if fitting:
            label, *others = beside or fitting
            axis = fitting[label]
            rivals = tuple(key for key in others if not _is_same_axis(axis, fitting[key]))
            return _Matrix(turned, axis, axis_label=label, rival_axes=rivals, layout=layout)
    return _Matrix(values)


def _is_same_axis(first: Floats, second: Floats) -> bool:
    """Tell whether two axes are equal, or are the same points in nm and in cm-1."""
    return bool(np.array_equal(first, second) or np.allclose(first * second, 1e7, rtol=1e-3))


def _sets(cell: Any, mode: int) -> list[tuple[str, Any]]:
    """Return the named sets of one mode. A DataSet's cells are mode × (content, name) × set."""
    if cell is None or cell.dtype != object or cell.ndim < 2 or cell.shape[0] <= mode:
        return []
    columns = cell[mode].reshape(cell.shape[1], -1).T if cell.size else ()
    return [
        (" ".join(_texts(column[-1])) if len(column) > 1 else "", column[0]) for column in columns
    ]


def _data_set(fields: dict[str, Any]) -> _Matrix:
    count, points = fields["data"].shape
    facts: dict[str, list[Any]] = {}
    for name, content in _sets(fields.get("label"), 0):
        if len(_texts(content)) == count:
            facts.setdefault(name if facts and name else "title", _texts(content))
    for kind in ("axisscale", "class"):
        for name, content in _sets(fields.get(kind), 0):
            if _is_numeric(content) and content.size == count:
                facts.setdefault(name or kind, content.ravel().tolist())
    for _, content in _sets(fields.get("include", fields.get("includ")), 0)[:1]:
        if _is_numeric(content) and content.size < count:
            kept = set(content.ravel().tolist())
            facts["excluded"] = [None if row + 1 in kept else "yes" for row in range(count)]
    labels = [_texts(content) for _, content in _sets(fields.get("label"), 1)]
    matrix = _Matrix(
        fields["data"],
        description=" ".join(_texts(fields["description"])) if "description" in fields else "",
        column_labels=next((texts for texts in labels if len(texts) == points), []),
        row_facts=facts,
    )
    for name, content in _sets(fields["axisscale"], 1):
        if _is_numeric(content) and content.size == points:
            return replace(matrix, axis=content.ravel().astype(np.float64), axis_label=name)
    return matrix


def _unit_in_prose(file: InstrumentFile, axis: Floats, prose: str) -> str | None:
    """Find the unit where the file's own text gives this axis's range, as in `1100-2498 nm`."""
    for low, high, word in re.findall(r"(?<!\d)(\d{1,6}) ?(?:-|to) ?(\d{1,6}) ?(\S{1,12})", prose):
        unit = unit_in(word)
        if unit and {float(low), float(high)} == set(np.round(axis[[0, -1]])):
            file.note(f"the axis unit, {unit}, comes from the file's description.")
            return unit
    return None


def _properties(file: InstrumentFile, matrices: dict[str, _Matrix], chosen: str) -> dict[str, Any]:
    """Return the named columns of the one axis-free DataSet that has a row for each spectrum."""
    fitting = {
        name: matrix
        for name, matrix in matrices.items()
        if name != chosen
        and matrix.axis is None
        and matrix.column_labels
        and len(matrix.values) == len(matrices[chosen].values)
    }
    if len(fitting) != 1:
        return {}
    ((name, matrix),) = fitting.items()
    file.note(
        f"the columns of {name} ({', '.join(matrix.column_labels)}) were matched by row; "
        f"{option('references', {'HEADER': 'UNIT'})} makes one a reference."
    )
    return dict(zip(matrix.column_labels, matrix.values.T, strict=True))
