"""The workbench: pages that are rendered on the server, from panels.

A subject adds `api/pages/<subject>.py`, named in `site.SUBJECTS`, with any of:

- `PANELS`: record kind -> a function of (workspace, record) that yields the panels at the top of
  that record's page. Its fields, links and history follow by themselves. Panels that several
  subjects give for one kind all appear.
- `router`: its own pages, under `/app/`. Each route takes a role, as in `api/routes`.
- `NAVIGATION`: (label, path) pairs for the side bar.
- `DISPLAYS`: a type of result -> a function that yields its panels in a notebook.

    def _panels(workspace: Workspace, record: PeakTable) -> Iterator[Panel]:
        yield Figures({"Peaks": len(peaks), "Result": Badge("passed")})
        yield Figure("Chromatogram", "Time (min)", "Signal (mAU)").line(times, signal)
        yield Table("Peaks", ["Time (min)", "Area"], [(p.time, p.area) for p in peaks])

    PANELS = {"peak_table": _panels}
    NAVIGATION = [("Peaks", "/app/peaks")]
    router = APIRouter()

    @router.get("/app/peaks")
    def peaks(request: Request, workspace: Viewer, before: Position = None) -> Response:
        form = Form("Integrate", "/app/peaks", [Field("files", "File", type="file")])
        return page(request, workspace, "Peaks", [form, listing(workspace, "peak_table", before)])

    @router.post("/app/peaks")
    def integrate(request: Request, workspace: Analyst, files: list[UploadFile]) -> Response:
        with saved(files) as paths:
            return see(request, address(workspace, workspace.integrate(paths).iri))

`panels` has the kinds of panel, `frame` has `page`, `see` and `address`, `listings` has `listing`,
`jobs.start` runs slow work with a progress bar, and `spectrail.api.figures.Figure` plots.

Pass plain values: text is escaped, numbers and times are formatted, and a record's IRI becomes a
link. `Part` renders a template of your own from `templates/`. Pages allow no inline script. Forms
need no token, since the guard refuses a write from any other origin. Raise the usual errors: a form
shows the message and keeps what was typed. A test with a bearer token sends `Accept: text/html`.
"""
