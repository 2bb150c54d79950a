"""What a server says of itself in RDF: its ontology, and its SPARQL service."""

from collections.abc import Iterable
from typing import Any

from pyoxigraph import NamedNode, Quad, RdfFormat, parse

from spectrail.errors import InputError
from spectrail.kg.index.answering import GRAPH_TYPES, RESULT_TYPES, written
from spectrail.kg.vocabulary.shipped import ontology, ontology_text
from spectrail.workflows.session import Session

_SERVICE = """
@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
{endpoint} a sd:Service ;
    sd:endpoint {endpoint} ;
    sd:supportedLanguage sd:SPARQL11Query ;
    sd:resultFormat {formats} ;
    sd:defaultEntailmentRegime <http://www.w3.org/ns/entailment/Simple> ;
    sd:defaultDataset [ a sd:Dataset ; sd:defaultGraph <{graph}> ] .
<{graph}> a sd:Graph .
"""


def _document(quads: Iterable[Quad], media_type: str) -> bytes:
    return written(quads, "", media_type).partition(b"\n")[2]


def ontology_document(media_type: str) -> bytes:
    """Return the ontology. Turtle comes as it was written, with its comments."""
    if GRAPH_TYPES[media_type] == RdfFormat.TURTLE:
        return ontology_text().encode()
    return _document(ontology(), media_type)


def service_description(workspace: Session, endpoint: str, media_type: str) -> bytes:
    """Return the SPARQL 1.1 Service Description of the endpoint at an address."""
    try:
        node = NamedNode(endpoint)
    except ValueError:
        raise InputError(f"{endpoint!r} is not an IRI. Correct the Host header.") from None
    offered: tuple[Any, ...] = (*RESULT_TYPES.values(), *GRAPH_TYPES.values())
    formats = ", ".join(f"<{format.iri}>" for format in offered)
    text = _SERVICE.format(endpoint=node, formats=formats, graph=workspace.base)
    return _document(parse(text, RdfFormat.TURTLE), media_type)
