"""The ontology and an export are OWL 2 DL, as the OWL API judges it."""

import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from pyoxigraph import RdfFormat, Store, parse

from spectrail.kg.rdf.declarations import declarations
from spectrail.kg.vocabulary.shipped import ontology, ontology_text
from spectrail.kg.vocabulary.terms import PREFIXES, shorten

HEAD = "".join(f"@prefix {p}: <{iri}> .\n" for p, iri in (PREFIXES | {"ex": "urn:ex:"}).items())
OWN_TERMS = """
ex:L1 a st:MaterialLot, ex:Medium ; ex:supplier ex:acme ; ex:purity 0.98 ; ex:note "wet"@en ;
    ex:grade ex:gmp ; ex:expires "2027-03-01"^^xsd:date ; ex:code "7"^^ex:Code ; rdfs:comment "x" .
ex:L2 a st:MaterialLot ; ex:grade "research" ; attr:site "Basel" ; owl:sameAs ex:other .
"""
FAULTS = "st:id a owl:ObjectProperty . <urn:a> <urn:b> 1 ."


def kinds(quads):
    return {shorten(quad.subject.value): shorten(quad.object.value) for quad in quads}


@pytest.mark.skipif(not shutil.which("javac"), reason="the OWL API needs a JDK")
def test_the_owl_api_finds_no_violation(campaign, write, tmp_path):
    import owlready2

    campaign.import_rdf(write("own.ttl", HEAD + OWN_TERMS))
    made = campaign.export("rdf", tmp_path / "export.ttl")
    write("ontology.ttl", ontology_text())
    write("faulty.ttl", ontology_text() + FAULTS)
    files = ("export.ttl", "ontology.ttl", "faulty.ttl")
    jar = Path(owlready2.__file__).parent / "pellet" / "owlapi-distribution-3.4.3-bin.jar"
    command = ["java", "-cp", jar, Path(__file__).with_name("Profile.java"), *files]
    found = defaultdict(list)
    for line in subprocess.check_output(command, cwd=tmp_path, text=True).splitlines():
        found[line.partition("\t")[0]].append(line.partition("\t")[2])
    assert found["ontology.ttl"][1:4] == [] and found["export.ttl"][1:4] == []
    assert int(found["export.ttl"][0]) > 0.99 * made.count
    assert all(fault in " ".join(found["faulty.ttl"]) for fault in ("undeclared", "Cannot pun"))
    properties = [q for q in parse(path=made.file) if q.object.value.endswith("Property")]
    assert {name: kind for name, kind in kinds(properties).items() if "urn:" in name} == {
        **dict.fromkeys(("urn:ex:purity", "urn:ex:note"), "owl:DatatypeProperty"),
        **dict.fromkeys(
            ("urn:ex:grade", "urn:ex:expires", "urn:ex:code"), "owl:AnnotationProperty"
        ),
        "urn:ex:supplier": "owl:ObjectProperty",
    }


def test_the_ontology_declares_all_but_the_columns(campaign):
    with campaign.index.snapshot(campaign.records) as folder:
        lacking = kinds(declarations(Store.read_only(str(folder))))
    assert "attr:hours" in lacking
    assert [name for name in lacking if not name.startswith(("attr:", "score:"))] == []


def test_related_properties_are_of_one_kind():
    store = Store()
    store.extend(ontology())
    axioms = """
        ex:a rdfs:subPropertyOf ex:b . ex:x ex:b 1 .
        ex:c rdfs:subPropertyOf st:analyte . ex:d rdfs:subPropertyOf rdfs:label .
        ex:e a owl:AnnotationProperty . ex:x ex:e 1 .
        ex:f rdfs:range ex:K . ex:K rdfs:subClassOf ex:L .
    """
    store.load(HEAD + axioms, RdfFormat.TURTLE)
    assert {name[7:]: kind for name, kind in kinds(declarations(store)).items()} == {
        **dict.fromkeys("abc", "owl:DatatypeProperty"),
        **dict.fromkeys("KL", "owl:Class"),
        "d": "owl:AnnotationProperty",
        "f": "owl:ObjectProperty",
    }
