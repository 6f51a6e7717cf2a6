"""The tuned numbers in planning, with their reasons. They change the time taken, never a bound.

The workloads that are named are those of benchmarks/workloads.py and harder.py.
"""

# Which method, by size.

#: Up to this many states and transitions, a dense matrix in one compiled call is quickest (`tiny`).
TINY_STATES, TINY_TRANSITIONS = 40, 20_000

#: Up to this many states, exact evaluation is also the quickest way to search.
DIRECT_STATES = 150

#: Up to this many states an exact solve takes at most some tens of milliseconds, so the default is
#: to solve each state to rounding level.
EXACT_STATES = 1200

#: Up to this many states with actions, and transitions, more digits take seconds, or at worst
#: minutes. There is room for the 50,000 transitions that are promised, and one more for each state.
DIGITS_STATES, DIGITS_TRANSITIONS = 2000, 52_000

#: With more outcomes a state than this, strong components are seldom small or quick to settle.
TOPOLOGICAL_OUTCOMES = 12

#: The sweeps allowed for each component, and those of the whole model that any may borrow.
COMPONENT_SWEEPS, SHORT_TRIAL = 50, 5

#: A component of more states than this is slow to settle, unless at most this share of outcomes
#: lead back, as in a protocol that starts again. Then a sweep does the work of a whole round, and
#: this many may be borrowed (`zeroconf` in verification.py).
LARGE_COMPONENT, FEW_RETURNS, LONG_TRIAL = 1000, 0.15, 40

#: Sweeps are extrapolated once their rate ρ changes by under this share of 1 − ρ (`firewire`).
STEADY_RATE = 0.02

# When to stop.

#: A first guess at the expected number of steps, where there is no discount to give it.
TYPICAL_STEPS = 5000.0

#: The same for models with few cycles, where a generous guess costs almost nothing.
TOPOLOGICAL_STEPS = 2e4

#: Scales within this factor of each other share one tolerance, which costs a few more digits. Wider
#: ones get a tolerance each, which forgoes shifting all values alike.
NARROW = 1e4

#: Backups without any sign of progress before a search ends.
MOST_STALLS = 20

#: With sweeps alone, and no limit from the caller, a search gives up once it has made
#: `TRIAL_SWEEPS` and looks like needing `MOST_SWEEPS`. Up to a discount of 0.999, none does.
TRIAL_SWEEPS, MOST_SWEEPS = 4000, 1_000_000

# Evaluating a policy.

#: Each policy is evaluated until its residual is this share of the last Bellman residual.
FORCING = 0.01

#: The same where products and backups are both cheap (benchmarks/factored.py).
ROUGH_FORCING = 0.35

#: After this many backups that do not lower the residual, errors of evaluation may be what keeps
#: the policy changing. Each further one cuts the slack tenfold, down to `DEEPEST` of the goal's.
MOST_SLIPS, DEEPEST = 10, 1e-4

#: A policy's rows are copied for sweeping if they are at most this long, once this many sweeps have
#: been made. They are padded to one length if that adds at most this share.
COPIED_LENGTH, COPY_AFTER, PADDING = 40, 4, 0.35

#: To evaluate by elimination costs about this many sweeps, and this many more for each entry
#: in a typical row (`slippery_grid` against `job_search`). Cheaper means are used while they would
#: gain three digits in that time; or in the last, where rows must be computed first.
PATIENCE, PATIENCE_PER_ENTRY, UNSTORED_PATIENCE = 180, 1.0, 300

#: Sweeps that cut the residual by less than this are combined by Krylov steps; or than the second,
#: on a copy, where steps are dear beside sweeps (random models with three outcomes an action).
SLOW_RATE, SLOW_RATE_OF_COPY = 0.75, 0.86

#: A step gets as many sweeps as make rows of this length in all, which then outweigh its own work.
STEP_WORK = 40

#: The sweeps in a round of such steps, and in the first on a copy, whose policy is seldom typical
#: (`call_admission`); and the most steps in a round.
ROUND, FIRST_ROUND, PRODUCT_STEPS = 45, 16, 30

#: Where those steps cut it by less than this, and this share of a policy's moves go one way through
#: the states' numbers, as with ages and seasons, each is a Gauss-Seidel sweep (`reservoir`).
#: On a copy that costs no more than another sweep, and so the rate does not matter.
ORDER_RATE, ONE_WAY = 0.87, 0.75

#: Where a product is far cheaper than a row, as in factored models, each step has this many sweeps.
SWEEPS_PER_STEP = 3

#: There, writing out and eliminating a policy costs this many sweeps for each outcome of a state.
COST_OF_OUTCOME = 15.0

#: Where rows must be computed or values exchanged, a policy is swept at most this many times
#: between backups, and slow sweeps keep this share of the old values (`perishable_inventory`).
MOST_FOLLOWS, DAMPING = 40, 0.3

#: Incomplete LU at first drops entries under this share of a row's largest (`tandem_queue`).
DROP_THRESHOLD = 0.05

#: A step of elimination costs this many entries of a Krylov step. Where Krylov steps have cost this
#: many times what their factors did, the next ones drop less (a large `tandem_queue`).
ELIMINATION_COST, WORTH_FINER = 4.5, 3.0

#: The steps that an elimination may take for each entry of the chain, at first and at most. Room is
#: set aside in proportion.
FIRST_EFFORT, MOST_EFFORT = 25, 100

#: A dropped entry counts as a return to the state, which keeps the total probability right. This
#: share of it counts as stopping instead, which keeps every pivot positive.
LEAK = 0.02

#: Krylov steps before a restart, at first and at most. Each keeps two vectors.
KRYLOV_STEPS, MOST_KRYLOV_STEPS = 24, 96

#: For fewer states on cycles than this, or than this share of all, setting up costs more than the
#: steps to a full solution (`forest`, by up to six times).
SMALL_CORE, SMALL_CORE_SHARE = 500, 0.05

#: Where nearly all moves change a state's number by at most this, the numbering is the best order
#: for elimination (`long_row`).
BAND = 16

#: Factors are kept until this share of the states have changed their action. So is their order, and
#: longer if at most this share of a sample have changed places by value (`slippery_grid`).
DRIFT, DISORDER = 0.02, 0.2

#: If this share of the states are on or below a cycle, all count as such. A new policy can then
#: lead anywhere without a new order (`two_asset_option`).
LARGE_CORE = 0.7

# Improving a policy between backups.

#: A policy is still moving while a backup leaves this share of the residual.
MOVING = 0.2

#: A backup lags if it leaves this share. Where evaluating is cheap, Gauss-Seidel sweeps wait for
#: this many lags in a row, since they then cost more than a round of it (`lost_sales`).
LAG, LAGS_IN_A_ROW = 0.4, 3

#: Where a backup costs more than this many sweeps of a policy, a local search among the actions
#: pays (`savings`), and Gauss-Seidel backups do not (`inventory`).
MANY_ACTIONS = 48

#: How many actions past the best so far that search looks, and how often it runs between backups.
REACH, MOST_CLIMBS = 2, 50

#: After this many evaluations, Gauss-Seidel sweeps stop trusting the states' numbering (a corridor
#: that is numbered at random).
REORDER_AFTER = 20

#: After this many, a line of states is improved by elimination (optimal stopping of a fair walk),
#: until this many backups have stalled.
LINE_AFTER, LINE_STALLS = 3, 3

#: The most round trips of Gauss-Seidel sweeps at a time; they cost about one evaluation. They end
#: sooner once this share of the states switch, or fewer (`slippery_grid`).
TRIPS, FEW_SWITCHES = 5, 1 / 2000

#: Routes count as short if this many steps from four states reach this many others, or a third of
#: all. A random graph passes, and a grid of three dimensions does not (`cube`).
FEW_STEPS, SMALL_WORLD = 7, 5000

# Without a discount.

#: A policy that only has to arrive follows shortest paths if each step has more than this chance.
RARE = 0.09

#: Tolls come first only if a policy can keep from paying or ending for this many steps.
LINGERING_STEPS = 6

#: The first toll per step, as a share of the scale, and the share of the tolerance at which a toll
#: is small enough to try the bound (large frozen lakes).
FIRST_TOLL, NEGLIGIBLE_TOLL = 1e-6, 2e-4

#: Values that differ by up to this many tolls count as flat. The wider ones are tried if a policy
#: can still linger on the gentle slopes that the narrower ones leave.
FLATS = 30, 1e3, 1e4, 1e5, 1e6

#: The first and the smallest 1 − γ in the search for a gain, and how much one step is asked to
#: narrow its bounds, at most.
FIRST_RATE, LAST_RATE, GAIN_REDUCTION = 2.0**-20, 2.0**-50, 3e-5

# Threads.

#: Seconds of work, and pairs, that outweigh a hand-off to other threads.
WORTH_SHARING, MANY_PAIRS = 8e-5, 150_000

#: A chain is split in two if each half has this much work, counting 1 for an outcome and 4 for a
#: state; and if the states between them, which one thread solves, are at most this share.
SMALLEST_HALF, SEPARATOR_SHARE = 100_000, 0.25

#: The second half is eliminated against the flow, which adds many entries if chains start over. So
#: at most this share of moves may leap over a tenth of the order (`patient`), and splitting ends if
#: its factors are still this many times as large as the first half's (`fresh_data`).
FEW_LEAPS, LOPSIDED = 0.01, 1.5

#: Up to this many transitions, a call from Python costs as much as the sweep itself.
SMALL_SWEEP = 5000
