"""Arithmetic, attributes and failures in a user's rules."""

import re
from fractions import Fraction

import pytest
from hypothesis import given, strategies as st
from pyoxigraph import NamedNode, Store

from spectrail.errors import InputError
from spectrail.kg.gate.rules.queries import Runner
from spectrail.kg.gate.rules.rewriting import rewrite

AGE = "$this attr:age ?a"  # 3, 3.0, 20, 100, 1e3 and n/a
LIMIT = "$this attr:limit ?b"  # 20, 2, 100, 20, 999 and 5
VALUE = "$this st:reference/qudt:value ?v"  # 1 to 6


@pytest.mark.parametrize(
    ("test", "rows"),
    [
        ("?v / 8 * 100 > 50", "56"),
        ("?v - 2 - 2 > 0", "56"),
        ("?v -2 -2 > 0", "56"),
        ("?v - 2 + 2 < 3", "12"),
        ("48 / ?v / 4 >= 4", "123"),
        ("-?v * 2 - -3 < -6", "56"),
        ("?v<3||?v>5", "126"),
        ("?v > 10 / 3 * 0.5", "23456"),
        ("?v + 0 / 1.5 = 2", "2"),
        ("1 / (?v - 3) > 1e9", "3"),
        ("?v NOT IN (1, 2.0, 3e0)", "456"),
    ],
)
def test_arithmetic_is_that_of_the_specification(rejects, sparql, test, rows):
    assert rejects(sparql(f"{VALUE} FILTER({test})")) == rows


OPERANDS = st.sampled_from(["2", "3", "7", "0.5", "1.5", "12.25"])
SUMS = st.recursive(
    OPERANDS,
    lambda parts: (
        st.tuples(parts, st.sampled_from([" + ", " - ", "-", " * ", " / "]), parts).map("".join)
        | parts.map("({})".format)
    ),
    max_leaves=7,
)


@given(st.lists(SUMS, min_size=5, max_size=5))
def test_any_expression_has_the_value_that_python_gives(texts):
    for text in texts:
        query = rewrite(f"SELECT $this ({text} AS ?x) {{}}", "SELECT", {}, {}, None, "It")
        (row,) = Runner().answer(Store(), query.text, {"this": NamedNode("urn:x")}).standard
        try:
            exact = eval(re.sub(r"[\d.]+", r"F('\g<0>')", text), {"F": Fraction})
        except ZeroDivisionError:
            assert "x" not in row
        else:
            assert float(row["x"].value) == pytest.approx(float(exact), rel=1e-9, abs=1e-12)


def test_the_graph_answers_arithmetic_from_left_to_right(lab):
    answer = lab.query("SELECT (4 / 8 * 100 AS ?a) (10 - 3 - 2 AS ?b) { ?s attr:age '3.0' }")
    (row,) = answer["results"]["bindings"]
    assert (float(row["a"]["value"]), float(row["b"]["value"])) == (50, 5)


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        (f"{LIMIT} FILTER(?b > 19)", "1345"),
        (f"{LIMIT} FILTER(-?b < -19 && ABS(?b) * 2 < 41)", "14"),
        (f"{LIMIT} ; st:reference/qudt:value ?v FILTER(?b < ?v)", "6"),
        (f"{LIMIT} BIND(?b AS ?c) FILTER(COALESCE(?c, 0) >= 100)", "35"),
        (f"{AGE} FILTER(?a = 3)", "12"),
        (f"{AGE} FILTER(?a IN (20, 1000))", "35"),
        (f"{AGE} FILTER(isNumeric(?a) && ?a > 50)", "45"),
        (f"{AGE} ; attr:limit ?b FILTER(isNumeric(?a) && ?a > ?b)", "245"),
        (f"{LIMIT} {{ SELECT (AVG(?x) AS ?m) {{ ?o attr:limit ?x }} }} FILTER(?b > ?m)", "5"),
        ("{ SELECT (MIN(?x) AS ?m) { ?o attr:limit ?x } } $this attr:limit ?m", "2"),
        ("{ SELECT ?x { ?o attr:limit ?x } ORDER BY ?x LIMIT 1 } $this attr:limit ?x", "2"),
        # As text, it matches as it always did.
        (f'{AGE} FILTER(?a = "3")', "1"),
        (f'{AGE} FILTER(?a IN ("3.0", "n/a"))', "26"),
        (f'{AGE} FILTER(?a > "25")', "126"),
        (f"{AGE} ; attr:limit ?b FILTER(STR(?a) > STR(?b))", "1236"),
        (f'{AGE} FILTER(STRSTARTS(?a, "3") && DATATYPE(?a) = xsd:string)', "12"),
        (f"{AGE} . ?o attr:age ?c FILTER(?o != $this && ?a = ?c)", ""),
        ('$this attr:age "3"', "1"),
    ],
)
def test_an_attribute_is_a_number_beside_one_and_else_text(rejects, sparql, pattern, rows):
    assert rejects(sparql(pattern)) == rows


@pytest.mark.parametrize(
    ("constraint", "rows"),
    [
        ("sh:maxInclusive 20", "456"),
        ("sh:minExclusive 3.0", "126"),
        ("sh:lessThan attr:limit", "2456"),
        ("sh:in (3 20)", "456"),
        ("sh:not [ sh:hasValue 100 ]", "4"),
        ('sh:or ( [ sh:maxInclusive 20 ] [ sh:hasValue "n/a" ] )', "45"),
        ('sh:hasValue "3"', "23456"),
        ('sh:in ("3.0" "20")', "1456"),
        ('sh:pattern "^3$"', "23456"),
        ('sh:maxInclusive "25"', "126"),
        ("sh:datatype xsd:string", ""),
    ],
)
def test_core_constraints_read_attributes_alike(rejects, constraint, rows):
    assert rejects(f"sh:property [ sh:path attr:age ; {constraint} ]") == rows


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        (f"{AGE} FILTER(?a > 500)", "56"),
        (f"{AGE} FILTER(!(?a <= 500))", "56"),
        (f"{AGE} FILTER(xsd:double(?a) > 500)", "56"),
        (f"{AGE} BIND(?a * 2 AS ?twice) FILTER(?twice > 1000)", "56"),
        (f"{AGE} OPTIONAL {{ $this attr:none ?n }} FILTER(?n > 1 || ?a > 500)", "56"),
        (f"FILTER EXISTS {{ {AGE} FILTER(?a > 500) }}", "56"),
        (f"SELECT $this {{ {AGE} }} GROUP BY $this HAVING(SUM(?a) > 500)", "56"),
        (f"{VALUE} FILTER(YEAR(?v) > 2000)", "123456"),
        # The rule itself deals with the failure, or there is nothing to judge.
        (f'{AGE} FILTER(?a != "n/a" && ?a > 500)', "5"),
        (f'{AGE} FILTER(?a > 500) FILTER(?a != "n/a")', "5"),
        (f"{AGE} FILTER(COALESCE(xsd:double(?a), 0) > 500)", "5"),
        (f"{AGE} BIND(xsd:double(?a) AS ?n) FILTER(BOUND(?n) && ?n > 500)", "5"),
        ("OPTIONAL { $this attr:none ?n } FILTER(?n > 1)", ""),
    ],
)
def test_a_row_that_a_rule_cannot_judge_does_not_pass(rejects, sparql, pattern, rows):
    assert rejects(sparql(pattern)) == rows


def test_doubt_is_explained_and_survives_a_negation(lab, rejects, sparql, turtle):
    old = sparql(f"{AGE} FILTER(?a > 50)")
    result = lab.gate("s", shapes=turtle(f"[] sh:targetClass st:Spectrum ; {old} ."))
    assert "Row r6: a rule cannot work out `?a > 50` for n/a." in result.violations[-1].message
    assert rejects(f"sh:not [ {old} ]") == "1236"
    assert rejects(f"sh:xone ( [ {old} ] [ sh:path attr:none ; sh:minCount 1 ] )") == "456"
    assert rejects(f'sh:or ( [ {old} ] [ sh:path attr:age ; sh:hasValue "n/a" ] )') == "45"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (f"{AGE} FILTER(?aa > 1)", r"\?aa, which no pattern gives a value"),
        (f"{AGE} FILTER(?a = true)", "an attribute with true or false"),
        (f'{VALUE} FILTER(?v > "3")', "a number with text"),
        ("$this attr:age 3", 'Write "3"'),
        (f"{VALUE} FILTER(RAND() > ?v)", "RAND"),
        (f"{VALUE} FILTER(SQRT(?v) > 2)", "not valid SPARQL"),
        (f'{AGE} FILTER(REGEX(?a, "[0-9-[3]]"))', "class subtraction"),
        ('$this st:acquiredAt ?t FILTER(?t > "2026-13-01T00:00:00Z"^^xsd:dateTime)', "is no xsd"),
        ("{ SELECT ?a { $this attr:age ?a } }", "subquery that does not return"),
        ("$this $PATH ?x", "no sh:path"),
        ("$this st:sampel ?x", "st:sampel, which does not exist"),
        (f"{AGE} FILTER({'(' * 400}?a{')' * 400})", "nested too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_a_query_that_could_never_fail_is_refused(rejects, sparql, pattern, cause):
    with pytest.raises(InputError, match=cause):
        rejects(sparql(pattern))


def test_a_query_may_be_written_in_any_legal_way(rejects, sparql):
    text = """SELECT DISTINCT ?this # a comment, with { and SERVICE
        { ?this a st:Spectrum ;; st:sample [ prov:wasDerivedFrom+ [ st:id 'A', ?id ] ] ;
            !(st:id|^st:sample) ?any ; st:reference/(qudt:value|st:uncertainty)? ?v .
          filter regex(?id, '^a#?', 'i') FILTER(isNumeric(?v)) . filter (?v>+1) }
        group by ?this having (count(*) > 0) (true) order by desc(?this) offset 0 limit 5"""
    assert rejects(sparql(text)) == "2"
