"""What a `View` holds, with the defaults. The names are those of the URL's parameters."""

from dataclasses import dataclass

from compiler.compilation.options import Options
from compiler.ir.node import MAIN
from compiler.limits import DEFAULT_HISTORY_BYTES, DEFAULT_MAX_ITERATIONS, DEFAULT_MAX_ROWS
from compiler.lowering.options import Lowering


@dataclass(frozen=True)
class Fields:
    # A path, `sample:NAME`, or `python:NAME` for a model that a script handed over.
    model: str = ""
    # Tells apart the states of a file that changes while a tab has it open.
    revision: str = ""
    checkpoint: str = ""
    tags: str = ""
    # Whose variables these are: each browser tab has its own.
    owner: str = ""

    signature: str = ""
    init: tuple[str, ...] = ()
    fetch: tuple[str, ...] = ()
    feed: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    dim: tuple[str, ...] = ()
    shape: tuple[str, ...] = ()
    # Another tool, whose passes take the place of our optimizing ones.
    optimizer: str = ""
    # Whether that tool has yet to tell its stages: see optimizer.py.
    listing: bool = False
    # See plugins.py.
    plugins: str = ""
    off: tuple[str, ...] = ()
    max_fold_bytes: int = Options.max_fold_bytes
    # Files for the export to TensorFlow, of which a later one wins, and whether that export's rewrites are stages.
    mapping: tuple[str, ...] = ()
    for_tensorflow: bool = False

    target_file: tuple[str, ...] = ()
    # In order of preference, with commas between.
    backend: str = ""
    backend_option: tuple[str, ...] = ()
    # A pins file, and the `NAME=BACKEND` pins that lie over it.
    pins: str = ""
    pin: tuple[str, ...] = ()
    pin_scope: tuple[str, ...] = ()
    pin_op: tuple[str, ...] = ()
    times: str = ""
    scheduler: str = Lowering.scheduler.value
    fine: int = Lowering.fines[0]
    chain_fine: int = Lowering.fines[1]
    executor: str = Lowering.executor.value
    sequences: str = Lowering.sequences.value
    max_sequence_nodes: int = Lowering.max_sequence_nodes
    planner: str = Lowering.planner.value

    # Of a pipeline. The epochs are text, since -1 means endless, and none means the pipeline's own number.
    epochs: str = ""
    # `NAME=COUNT`, in place of a Repeat's own.
    count: tuple[str, ...] = ()
    # A sources file, and the `LEAF=COLUMN=ROWS` that lie over it.
    sources: str = ""
    source: tuple[str, ...] = ()
    stand_ins: bool = False
    # As `revision`, for the mapping, target, pins, time and sources files.
    files_revision: str = ""

    stage: str = "file"
    # From 1. With 0, the whole stage is shown.
    rewrite: int = 0
    # Whether the stage list shows the stage's rewrites, and which page of them if not that of `rewrite`.
    steps: bool = False
    page: int = 0

    body: int = MAIN
    # Keys of boxes: see `Box.key`.
    select: tuple[str, ...] = ()
    variable: str = ""
    variable_filter: str = ""
    # The user's departures from the default folding, oldest first.
    open: tuple[str, ...] = ()
    closed: tuple[str, ...] = ()
    # Only the nodes within `radius` edges of these are drawn.
    focus: tuple[str, ...] = ()
    radius: int = 2
    removed: bool = True
    constants: bool = False
    guarders: bool = False
    # "family", "backend", "time", "error", "health" or "magnitude". By default, see `colouring_of`.
    colour: str = ""
    # The key of the subgraph whose dot dump takes the graph's place, and the level of every dump.
    dump: str = ""
    level: int = 1
    # What is open under the graph, the order and page of its table, and the number of its arena.
    drawer: str = ""
    sort: str = "order"
    table_page: int = 0
    arena: int = 0
    # The name of the tensor whose reference counts it charts.
    buffer: str = ""
    tab: str = "stage"
    # "show" or "hide", for the inspector's NodeDef. By default, see `shows_node_def`.
    node_def: str = ""
    # How many rows of each list the tab shows.
    rows: int = 30
    # The lists that are not on their first page, each as the page's number, a space and the list's name.
    turned: tuple[str, ...] = ()
    # What the guide tells of: see `stop_of`.
    tour: str = ""
    # What the canvas should scroll to, once: "selection", "change" or a scope's key.
    aim: str = ""
    notice: str = ""
    # How a tensor is shown: see `Lens`.
    lens: tuple[str, ...] = ()

    # The stage in the other pane. It is one of the `second` model, if there is one.
    beside: str = ""
    second: str = ""
    second_revision: str = ""
    # "added", "changed", "removed" or "weights", if the Diff tab lists only those.
    listed: str = ""

    # What a check looks at: see `Checked`. The tolerances are text, since none means the dtype's own.
    checked: str = "passes"
    against: str = "numpy"
    rtol: str = ""
    atol: str = ""
    # The check, whether the view has gone to what it found, and the cutting down of the model to that.
    check: str = ""
    check_shown: bool = False
    reduction: str = ""
    # Which pair of tensors the drawer shows, as `gaps_at` labels it, and whether "scopes" or "layers" are ranked.
    gap: str = ""
    ranked: str = ""

    seed: int = 0
    runs: int = 1
    max_iterations: int = DEFAULT_MAX_ITERATIONS
    inputs: str = ""
    # `NAME=NUMBERS`, for small inputs. They lie over those of `inputs`.
    value: tuple[str, ...] = ()
    expect: str = ""
    run: str = ""
    output: str = ""
    profile: str = ""

    # The run that is being debugged, the number of its last move, and how many moves the view has followed.
    debug: str = ""
    move: int = 0
    followed: int = 0
    # See debugging/breakpoints.py.
    breakpoint: tuple[str, ...] = ()
    breakpoint_form: bool = False
    history_mib: int = DEFAULT_HISTORY_BYTES >> 20
    # The search for the first NaN, and whether the view has gone to what it found.
    nan: str = ""
    nan_shown: bool = False

    max_rows: int = DEFAULT_MAX_ROWS
    # With 0, it follows from the row limit.
    max_steps: int = 0
    # A pipeline's reading, and the place in it: the end of its event, row, reset or epoch number `goal`.
    reading: str = ""
    unit: str = "event"
    goal: int = 0
    # The model that a pipeline feeds, its entry point, and `COLUMN=INPUT` where those names differ.
    fed_model: str = ""
    fed_signature: str = ""
    fed_fetch: tuple[str, ...] = ()
    fed_target: tuple[str, ...] = ()
    fed_init: tuple[str, ...] = ()
    column: tuple[str, ...] = ()
    batches: int = 100
    feeding: str = ""
