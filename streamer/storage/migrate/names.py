"""Today's names for the classes and fields in a checkpoint of 0.1.0."""

from typing import Any

# Both sides are relative to the package. A class that is not listed has kept its name.
CLASSES = {
    "core.blend:Blend": "core.blend.blend:Blend",
    "core.blend:Seat": "core.blend.blend:MemberSlot",
    "core.caveats:Caveats": "core.ingest.amend_results:ResultAmendments",
    "core.conditioner:Conditioner": "core.ingest.stage:Ingest",
    "core.faults:FaultLog": "core.ingest.fault_log:FaultLog",
    "core.forecaster:Forecaster": "core.blend.forecaster:Forecaster",
    "core.jobs:Pending": "core.schedule:Pending",
    "core.jobs:Schedule": "core.schedule:Schedule",
    "core.mender:Mender": "core.ingest.repair:Repair",
    "core.results:Layout": "core.results:ResultLayout",
    "kernels.analog:Library": "kernels.members.neighbours:NeighbourIndex",
    "kernels.analog:Past": "kernels.members.neighbours:NeighbourArguments",
    "kernels.field:Field": "kernels.dynamics.field:Field",
    "kernels.field:Wiring": "kernels.dynamics.field:Scaling",
    "kernels.formula:Program": "kernels.dynamics.formula:Program",
    "kernels.known_f:Filters": "kernels.dynamics.known_f:Filters",
    "kernels.lags:Bank": "kernels.members.lags:LagBank",
    "kernels.network:Layer": "kernels.members.network:Layer",
    "kernels.network:Net": "kernels.members.network:NetworkArguments",
    "kernels.network:Readout": "kernels.members.network:Readout",
    "kernels.observer:Noise": "kernels.dynamics.observer:Noise",
    "kernels.paper_elm:Network": "kernels.papers.ccelm:ElmWeights",
    "kernels.paper_lssvm:Tuning": "kernels.papers.lssvm:Tuning",
    "kernels.paper_lssvm_online:Design": "kernels.papers.lssvm_sliding:LssvmForms",
    "kernels.paper_lssvm_online:Log": "kernels.papers.lssvm_sliding:LssvmLog",
    "kernels.paper_lssvm_online:Model": "kernels.papers.lssvm_sliding:LssvmState",
    "kernels.plant:Followed": "kernels.dynamics.terms:PlantArguments",
    "kernels.plant:Reading": "kernels.dynamics.terms:TermUncertainty",
    "kernels.sheet:Columns": "kernels.result_table:Columns",
    "models.ccelm_fit:CcelmFit": "models.papers.ccelm:CcelmFit",
    "models.ccelm_paper:PaperCcelm": "models.papers.ccelm_member:PaperCcelm",
    "models.ccelm_paper:WeightSearch": "models.papers.ccelm_member:WeightSearch",
    "models.dynamics.change:Surprise": "models.dynamics.track.change:Surprise",
    "models.dynamics.fitting:Model": "models.dynamics.likelihood:PlantModel",
    "models.dynamics.formula:Formula": "models.dynamics.known.formula:Formula",
    "models.dynamics.known:KnownF": "models.dynamics.known.estimator:KnownF",
    "models.dynamics.known:KnownFormula": "models.dynamics.known.estimator:KnownFormula",
    "models.dynamics.learnt:LearntPlant": "models.dynamics.track.estimator:LearntPlant",
    "models.dynamics.motion:Window": "models.dynamics.identify.smoothing:PlantWindow",
    "models.dynamics.search:Finding": "models.dynamics.identify.job:Finding",
    "models.dynamics.search:Search": "models.dynamics.identify.job:PlantSearch",
    "models.dynamics.tracker:Tracker": "models.dynamics.track.tracker:Tracker",
    "models.embedding:Embedding": "models.papers.embedding:Embedding",
    "models.forecast.analog:Analog": "models.members.neighbours:Neighbours",
    "models.forecast.design:Design": "models.members.design:Design",
    "models.forecast.design:Hidden": "models.members.design:Hidden",
    "models.forecast.design:Linear": "models.members.design:Linear",
    "models.forecast.fit:Fit": "models.members.readout:Fit",
    "models.forecast.network:Network": "models.members.network:Network",
    "models.forecast.pacing:Pacing": "models.members.pacing:Pacing",
    "models.forecast.recipe:Effort": "models.members.efforts:Effort",
    "models.forecast.recipe:Recipe": "models.members.efforts:Recipe",
    "models.forecast.search:NetworkSearch": "models.members.search.job:NetworkSearch",
    "models.forecast.window:Window": "models.members.training_rows:TrainingRows",
    "models.lssvm_paper:PaperLssvm": "models.papers.lssvm_member:PaperLssvm",
    "models.lssvm_paper:TuningSearch": "models.papers.lssvm_member:TuningSearch",
    "models.lssvm_slider:Slider": "models.papers.lssvm_sliding:Slider",
}
AS_DICTS = {  # no class has these fields today
    "kernels.ledger:Ledger",
    "models.dynamics.agenda:Agenda",
    "models.search_clock:SearchClock",
}
FIELDS = {
    "conditioner": "ingest",
    "_conditioner": "_ingest",
    "_mender": "_repair",
    "_caveats": "_amendments",
    "splitter": "estimator",
    "wiring": "scaling",
    "seats": "slots",
    "guests": "python_members",
    "box": "bundle",
}


def renamed(node: Any) -> Any:
    """A stored tree with today's names. Users' own classes are left as they are."""
    if isinstance(node, list):
        return [renamed(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: renamed(item) for key, item in node.items()}
    if "fields" not in node or not str(node.get("class")).startswith("streamer."):
        return node
    name = node["class"].removeprefix("streamer.")
    if name in AS_DICTS:
        return {"dict": node["fields"]}
    fields = {FIELDS.get(key, key): item for key, item in node["fields"].items()}
    return node | {"class": f"streamer.{CLASSES.get(name, name)}", "fields": fields}
