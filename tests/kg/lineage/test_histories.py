"""Random histories, after each step of which every door must agree with a brute-force account."""

import csv
import itertools
import json
import random
import re
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace as Item

import pytest
from pyoxigraph import NamedNode, RdfFormat, Store, parse

from spectrail import Workspace
from spectrail.api.cli import main
from spectrail.errors import CheckFailedError
from spectrail.kg.vocabulary.terms import expand
from spectrail.workflows.audit import impact as impact_module
from spectrail.workflows.live.signals import Signals

TRAINING, TESTING = ("B1", "B2", "B3"), ("B4", "B5")
LISTS = ("sets", "models", "validations", "predictions")
STEPS = 35


class Account:
    """What happened, in plain lists. Each answer is worked out from them anew, and naively."""

    def __init__(self):
        self.time = 0
        self.batches = {}  # sample -> its moves, each with a batch and a time
        self.scans = {}  # id -> revisions, each with sample, level, withdrawn and time
        self.assays = {}  # sample -> revisions, each with value, withdrawn and time
        self.sets, self.models, self.validations, self.predictions = {}, {}, {}, {}
        self.moves = []  # (model, state), in order

    def batch(self, sample):
        return self.batches[sample][-1].batch

    def value(self, sample):
        last = self.assays.get(sample, [None])[-1]
        return None if last is None or last.withdrawn else last.value

    def state(self, model):
        own = [at for at, (moved, _) in enumerate(self.moves) if moved == model]
        state = self.moves[own[-1]][1] if own else "draft"
        replaced = own and any(later == "approved" for _, later in self.moves[own[-1] + 1 :])
        return "superseded" if state == "approved" and replaced else state

    def meant(self):
        approved = [model for model, state in self.moves if state == "approved"]
        return (approved or list(self.models))[-1]

    def set_is_affected(self, iri):
        return any(
            len(self.scans[row.scan]) > row.revision or len(self.assays[row.sample]) > row.assay
            for row in self.sets[iri]
        )

    def is_affected(self, made):
        moved = any(self.batches[row.sample][-1].time > made.time for row in self.sets[made.set])
        return moved or self.set_is_affected(made.set)

    def card(self, iri):
        made = self.predictions[iri]
        scan, model = self.scans[made.scan][-1], self.models[made.model]
        affected = len(self.scans[made.scan]) > made.revision or self.is_affected(model)
        reference = self.value(scan.sample)
        trained = (label for row in self.sets[model.set] for label in self.scans[row.scan])
        return Item(
            standing="withdrawn" if scan.withdrawn else "affected" if affected else "current",
            sample=scan.sample,
            batch=self.batch(scan.sample),
            reference=reference,
            residual=None if reference is None or scan.withdrawn else made.value - reference,
            in_training=any(label.sample == scan.sample for label in trained),
            validated=self.passed_before(made),
            state=self.state(made.model),
        )

    def passed_before(self, made):
        own = ((iri, v) for iri, v in self.validations.items() if v.model == made.model)
        return [iri for iri, v in own if v.passed and v.time < made.time]

    def impact(self, samples=(), scans=(), assays=(), batch=None):
        """`assays` are pairs of a sample and a revision."""
        scans = {*scans, *(id for id, found in self.scans.items() if found[-1].sample in samples)}
        assays = {
            *assays,
            *((s, n + 1) for s in samples for n in range(len(self.assays.get(s, ())))),
        }
        sets = {
            iri
            for iri, rows in self.sets.items()
            if any(row.scan in scans or (row.sample, row.assay) in assays for row in rows)
        }
        fitted = {iri for iri, model in self.models.items() if model.set in sets}
        validations = {i for i, v in self.validations.items() if v.set in sets or v.model in fitted}

        def touched(made):
            labels = [label.sample for label in self.scans[made.scan][made.revision - 1 :]]
            compared = (
                not self.assays[sample][n - 1].withdrawn
                and all(later.time > made.time for later in self.assays[sample][n:][:1])
                for sample, n in assays
                if sample in labels
            )
            derived = made.scan in scans or made.model in fitted
            judged = any(compared) or validations.intersection(self.passed_before(made))
            moves = itertools.pairwise(self.batches[labels[-1]])
            left = any(old.batch == batch and new.time > made.time for old, new in moves)
            return derived or judged or left or labels[0] in samples

        return {
            "sets": sets,
            "models": fitted | {self.validations[iri].model for iri in validations},
            "validations": validations,
            "predictions": {iri for iri, made in self.predictions.items() if touched(made)},
        }


class History:
    """Does things to the workspace, and writes each into the account."""

    def __init__(self, bench, clock, seed):
        self.bench, self.lab, self.clock = bench, bench.lab, clock
        self.random, self.account = random.Random(seed), Account()
        for batch in (*TRAINING, *TESTING) * 3:
            self.late_reference(self.new_scan(batch))
        self.replace_the_model()

    def pick(self, items):
        return self.random.choice(list(items)) if items else None

    def revise(self, revisions, **changes):
        revisions.append(Item(**{**vars(revisions[-1]), "time": self.account.time, **changes}))

    def new_scan(self, batch=None):
        account, batch = self.account, batch or self.pick((*TRAINING, *TESTING, "B6"))
        id, sample = (f"{letter}{len(account.scans)}" for letter in "xS")
        self.bench.scan(id, sample, batch, level := self.random.uniform(1, 9))
        account.scans[id] = [Item(sample=sample, level=level, withdrawn=False, time=account.time)]
        account.batches[sample] = [Item(batch=batch, time=account.time)]
        return sample

    def late_reference(self, sample=None):
        account = self.account
        if sample := sample or self.pick([s for s in account.batches if s not in account.assays]):
            self.bench.assay(sample, value := round(account.scans[f"x{sample[1:]}"][0].level, 3))
            account.assays[sample] = [Item(value=value, withdrawn=False, time=account.time)]

    def some_scan(self):
        predicted = [made.scan for made in self.account.predictions.values()]
        return self.pick([*self.account.scans, *predicted * 3])

    def relabel(self):
        revisions = self.account.scans[id := self.some_scan()]
        sample = self.pick([s for s in self.account.batches if s != revisions[-1].sample])
        self.lab.correct(f"spectrum:{id}", sample=sample, reason="Wrong vial")
        self.revise(revisions, sample=sample, withdrawn=False)

    def move(self):
        sample = self.account.scans[self.some_scan()][-1].sample
        batch = self.pick([b for b in (*TRAINING, *TESTING) if b != self.account.batch(sample)])
        self.lab.correct(f"sample:{sample}", batch=batch, reason="Wrong batch")
        self.revise(self.account.batches[sample], batch=batch)

    def correct(self):
        sample, value = self.pick(self.account.assays), round(self.random.uniform(1, 9), 3)
        self.lab.correct(f"{sample}:glucose", value=value, reason="Dilution")
        self.revise(self.account.assays[sample], value=value, withdrawn=False)

    def withdrawable(self, withdrawn):
        scans = {f"spectrum:{id}": found for id, found in self.account.scans.items()}
        assays = {f"{sample}:glucose": found for sample, found in self.account.assays.items()}
        return [pair for pair in (scans | assays).items() if pair[1][-1].withdrawn == withdrawn]

    def withdraw(self):
        scan = f"spectrum:{self.some_scan()}"
        choices = self.withdrawable(False)
        name, revisions = self.pick(choices + [pair for pair in choices if pair[0] == scan] * 20)
        self.lab.withdraw(name, reason="Spoilt")
        self.revise(revisions, withdrawn=True)

    def restore(self):
        if found := self.pick(self.withdrawable(True)):
            self.lab.correct(found[0], reason="It was sound")
            self.revise(found[1], withdrawn=False)

    def make_set(self, name, batches):
        account = self.account
        rows = [
            Item(scan=id, revision=len(found), sample=s, assay=len(account.assays[s]))
            for id, found in account.scans.items()
            if account.batch(s := found[-1].sample) in batches
            if account.value(s) is not None and not found[-1].withdrawn
        ]
        made = self.lab.create_set(name, analyte="glucose", where={"id": [r.scan for r in rows]})
        account.sets[made.iri] = rows
        return made.iri

    def train(self):
        made = Item(set=self.make_set("cal", TRAINING), time=self.account.time)
        self.account.models[self.bench.train(group_by="sample").iri] = made

    def validate(self, model=None):
        account, rows = self.account, self.make_set("test", TESTING)
        model = model or self.pick(account.models)
        with suppress(CheckFailedError):  # retired, not independent, or by looser criteria
            found = self.bench.validate(model, self.pick(["lax"] * 7 + ["strict"]))
            made = Item(model=model, set=rows, passed=found.passed, time=account.time)
            account.validations[found.iri] = made
            if account.state(model) == ("draft" if found.passed else "validated"):
                account.moves.append((model, "validated" if found.passed else "draft"))

    def change_state(self, state, sources, act, among=None):
        account = self.account
        if model := self.pick([m for m in among or account.models if account.state(m) in sources]):
            passed = [v.passed for v in account.validations.values() if v.model == model]
            if state == "approved" and (self.lab.monitor(model).alarms or not passed[-1]):
                pytest.raises(CheckFailedError, act, model)
            else:
                act(model)
                account.moves.append((model, state))

    def approve(self, *among):
        sources = ("validated", "suspended", "superseded")
        self.change_state("approved", sources, self.bench.approve, among)

    def suspend(self):
        sources = ("approved", "superseded")
        self.change_state("suspended", sources, lambda m: self.lab.suspend(m, reason="Doubt"))

    def retire(self):
        sources = ("validated", "approved", "suspended", "superseded")
        self.change_state("retired", sources, lambda m: self.lab.retire(m, reason="Done"))

    def replace_the_model(self):
        self.train()
        self.validate(model := list(self.account.models)[-1])
        self.approve(model)

    def predict(self):
        account = self.account
        usable = [id for id, found in account.scans.items() if not found[-1].withdrawn]
        id = self.pick([self.pick(usable), f"x{self.new_scan()[1:]}"])
        name = self.pick(["glucose", self.pick(account.models)])
        model = account.meant() if name == "glucose" else name
        if account.state(model) in ("suspended", "retired"):
            pytest.raises(CheckFailedError, self.lab.predict, name, where={"id": id})
            return
        (card,) = self.lab.predict(name, where={"id": id})
        assert (card.model.iri, card.model.status) == (model, account.state(model))
        account.predictions[card.iri] = Item(
            model=model,
            scan=id,
            revision=len(account.scans[id]),
            value=card.estimate.value,
            time=account.time,
        )

    def step_the_clock(self):
        self.clock.error += timedelta(hours=self.pick([-2, -1, 1]))

    def step(self):
        self.account.time += 1
        usual = (self.predict, self.predict, self.replace_the_model, self.late_reference)
        changes = (self.relabel, self.move, self.correct, self.withdraw, self.restore)
        life = (self.validate, self.approve, self.suspend, self.retire)
        self.pick((*usual * 2, *changes, *life, self.predict, self.step_the_clock))()


def values(graph, subject, *path):
    nodes = [NamedNode(subject)]
    for name in path:
        found = (graph.quads_for_pattern(node, NamedNode(expand(name)), None) for node in nodes)
        nodes = [quad.object for quads in found for quad in quads]
    return sorted(node.value for node in nodes)


def check_graph(graph, iri, expected):
    up = ("st:spectrum", "prov:wasDerivedFrom")
    assert (values(graph, iri, "st:standing") or ["current"]) == [expected.standing]
    assert values(graph, iri, *up, "st:id") == [expected.sample]
    assert values(graph, iri, *up, "prov:wasDerivedFrom", "st:id") == [expected.batch]
    assert values(graph, iri, "st:validatedAgainst") == sorted(expected.validated)
    assert values(graph, iri, "st:model", "st:state") == [expected.state]
    for path, number in (
        (["st:residual"], expected.residual),
        (["st:reconciledWith", "qudt:value"], expected.reference),
    ):
        found = list(map(float, values(graph, iri, *path)))
        assert found == pytest.approx([number] * (number is not None))


def check_card(card, expected):
    found = card["reconciliation"] or {}
    assert (card["standing"], card["model"]["now"]["status"]) == (expected.standing, expected.state)
    assert bool(card["affected_by"]) == (expected.standing != "current")
    assert (card["spectrum"]["sample"], card["spectrum"]["batch"]) == (
        expected.sample,
        expected.batch,
    )
    assert card["validated_against"] == expected.validated
    assert found.get("reference") == pytest.approx(expected.reference)
    assert found.get("residual") == pytest.approx(expected.residual)
    assert found.get("in_training", expected.in_training) == expected.in_training


def check_predictions(history, graph, file):
    lab, bench = history.lab, history.bench
    cards = {iri: history.account.card(iri) for iri in history.account.predictions}
    listed = {card["iri"]: card for card in bench.http.get("/records/prediction").json()}
    lab.export("predictions", file)
    with file.open(encoding="utf-8-sig") as text:
        exported = {row["iri"]: row for row in csv.DictReader(text)}
    for iri, expected in cards.items():
        check_card(listed[iri], expected)
        check_graph(graph, iri, expected)
        row = exported[iri]
        assert (row["batch"], row["standing"]) == (expected.batch, expected.standing)
        assert row["model_status_now"] == expected.state
        assert (float(row["residual"]) if row["residual"] else None) == pytest.approx(
            expected.residual
        )
    if not (iri := history.pick(cards)):
        return
    turtle, expected = Store(), cards[iri]
    turtle.extend(parse(lab.show(iri, format="turtle"), RdfFormat.TURTLE))
    check_graph(turtle, iri, expected)
    alike = {other for other, card in cards.items() if card.batch == expected.batch}
    assert {card.iri for card in lab.list("predictions", where={"batch": expected.batch})} == alike
    assert {card.iri for card in lab.latest(expected.batch)} == {
        other for other in alike if cards[other].standing != "withdrawn"
    }
    page = bench.page("/records", id=iri)
    assert ("affected by changes" in page) == (expected.standing != "current")
    assert ("Do not use this estimate" in page) == (expected.standing == "withdrawn")
    assert ("The model is now" in page) == (expected.state in ("suspended", "retired"))


def check_models(history, graph):
    lab, account = history.lab, history.account
    assert lab.show("glucose").iri == account.meant()
    for model in lab.list("model"):
        iri, state = model["iri"], account.state(model["iri"])
        standing = "affected" if account.is_affected(account.models[iri]) else "current"
        assert (model["status"], model["standing"]) == (state, standing)
        assert values(graph, iri, "st:inForce") == [str(state == "approved").lower()]
        assert (values(graph, iri, "st:standing") or ["current"]) == [standing]
        assert values(graph, iri, "st:dueBecauseOf") == sorted(
            a.iri for a in lab.monitor(iri).alarms
        )
    for found in lab.list("set"):
        assert (found["standing"] == "affected") == account.set_is_affected(found["iri"])
    (signal,) = Signals(lab, ["glucose"], stale_after=1e9).poll()
    assert signal.model == account.meant()
    if signal.quality == "good":
        card = account.card(signal.record)
        assert (card.state, card.batch) == ("approved", signal.batch)
        assert card.standing != "withdrawn"


def suspects(history):
    """Return a name of some record, and what the account says that it touched."""
    account, pick = history.account, history.pick
    sample, scan, batch = pick(account.assays), history.some_scan(), pick((*TRAINING, *TESTING))
    count = len(account.assays[sample])
    members = [s for s in account.batches if account.batch(s) == batch]
    every = [(sample, n + 1) for n in range(count)]
    return pick(
        [
            (f"batch:{batch}", account.impact(samples=members, batch=batch)),
            (f"sample:{sample}", account.impact(samples=[sample])),
            (f"spectrum:{scan}@{len(account.scans[scan])}", account.impact(scans=[scan])),
            (f"{sample}:glucose@{count}", account.impact(assays=every)),
        ]
    )


def check_impact(history, name, expected, monkeypatch):
    found = history.lab.impact(name)
    assert {kind: set(getattr(found, kind)) for kind in LISTS} == expected, name
    for most, kinds in ((10_000, LISTS), (3, LISTS[:3])):
        monkeypatch.setattr(impact_module, "MOST_OUTLINED", most)
        page = re.sub(r"<[^>]*>\s*", " ", history.bench.page("/app/impact", id=name))
        for kind in kinds:
            assert re.search(rf"{kind.capitalize()} touched +{len(expected[kind])} ", page), name
    return found


def check_slower_doors(history, name, impact, capsys):
    bench, account = history.bench, history.account
    listed = {iri for iris in impact.lists.values() for iri in iris}
    assert {row["descendant"] for row in bench.rows("descendants", name)} == listed, name
    cards = {iri: account.card(iri) for iri in account.predictions}
    batch = history.pick([card.batch for card in cards.values()] or TRAINING)
    assert {r["prediction"]: r["standing"] for r in bench.rows("batch-predictions", batch)} == {
        iri: card.standing for iri, card in cards.items() if card.batch == batch
    }
    assert {row["prediction"] for row in bench.rows("awaiting-reference")} == {
        iri for iri, c in cards.items() if c.reference is None and c.standing != "withdrawn"
    }
    rows = history.pick(account.sets)
    assert history.lab.gate(rows).conforms != account.set_is_affected(rows)
    if iri := history.pick(cards):
        assert main(["show", iri, "-w", str(history.lab.directory), "--json"]) == 0
        check_card(json.loads(capsys.readouterr().out), cards[iri])


@pytest.mark.parametrize("seed", range(3))
def test_every_door_agrees_with_brute_force(empty, clock, seed, tmp_path, monkeypatch, capsys):
    history = History(empty, clock, seed)
    lab = history.lab
    for step in range(STEPS):
        # Now and then the index has several changes to catch up with at once.
        for _ in range(history.pick([1, 1, 3])):
            history.step()
        with lab.index.snapshot(lab.records) as folder:
            graph = Store.read_only(str(folder))
            check_predictions(history, graph, tmp_path / f"{step}.csv")
            check_models(history, graph)
        name, expected = suspects(history)
        impact = check_impact(history, name, expected, monkeypatch)
        if step % 5 == 4:
            check_slower_doors(history, name, impact, capsys)
    assert lab.verify().problems == []
    times = [record.at for record in lab.records.since(0)]
    assert times == sorted(times)
    for kind in LISTS:
        iri = history.pick(getattr(history.account, kind))
        crate = lab.export(iri, tmp_path / f"{kind}.zip").file
        assert lab.replay(iri).matches and Workspace.replay_crate(crate).matches, iri
