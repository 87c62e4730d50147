"""Newton's method on the simplex for a divergence between a mixture and observed values."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm

from .quadratic cimport quadratic_workspace, solve_quadratic
from .tableau cimport build_tableau, solve_tableau, tableau_size
from .vector cimport add_products, dot, multiply


cdef extern from "products.h" nogil:
    void mix_rows(double* out, const double* rows, const double* shares, double floor,
                  Py_ssize_t k, Py_ssize_t n) noexcept
    void dot_rows(double* out, const double* rows, const double* values, Py_ssize_t k,
                  Py_ssize_t n) noexcept
    void add_rough_products(double* out, const double* rows, const double* weights, Py_ssize_t k,
                            Py_ssize_t n, float* tile) noexcept
    void ratio_moments(double* out, const double* first, const double* second,
                       const double* weights, double share, double floor, Py_ssize_t n) noexcept


cdef enum:
    TILE = 512           # values handled at a time, to stay in cache
    BLAS_CLASSES = 96    # from here on BLAS is faster than our own products
    EM_STEPS = 5
    GRID = 128
    QUICK_STEPS = 40
    MAX_STEPS = 1000

cdef double SMALLEST_FIT = 1e-60    # keeps a value that no class can produce from giving 0/0
cdef double ROOT_SMOOTHING = 1e-12  # rounds the kink of the square root at a perfect fit
cdef double REUSE_GAP = 0.1, REUSE_RATE = 0.15  # progress for which an old Hessian is kept


cdef struct State:
    double value    # known for the root Hellinger distance only
    double* gradient
    double* trial
    double* target
    double* direction
    double* zeros
    double* unbounded
    double* block_gradient
    double* hessian
    double* tile
    double* tableau
    double* quadratic
    double* slope
    double* curvature
    double* terms    # for the root form, each block's distance stands at its first value


cdef Py_ssize_t newton_workspace(Py_ssize_t k, Py_ssize_t n) noexcept nogil:
    return 7 * k + k * k + k * TILE + quadratic_workspace(k) + tableau_size(k) + 3 * n


cdef State lay_out(Py_ssize_t k, Py_ssize_t n, double* memory) noexcept nogil:
    cdef State state
    cdef Py_ssize_t j
    state.tile, state.tableau = memory, memory + k * TILE  # first, to stay aligned
    state.slope = state.tableau + tableau_size(k)
    state.curvature, state.terms, memory = state.slope + n, state.slope + 2 * n, state.slope + 3 * n
    state.gradient, state.trial, state.target = memory, memory + k, memory + 2 * k
    state.direction, state.zeros, state.unbounded = memory + 3 * k, memory + 4 * k, memory + 5 * k
    state.block_gradient, state.hessian = memory + 6 * k, memory + 7 * k
    state.quadratic = state.hessian + k * k
    state.value = 0
    for j in range(k):
        state.zeros[j], state.unbounded[j] = 0, INFINITY
    return state


cdef void take_roots(const Mixture* mix, State* state) noexcept nogil:
    cdef Py_ssize_t b, i
    cdef double distance, scale
    state.value = 0
    for b in range(mix.blocks):
        distance = ROOT_SMOOTHING
        for i in range(mix.edges[b], mix.edges[b + 1]):
            distance += state.terms[i]
        distance = sqrt(distance)
        scale = 0.5 / distance
        for i in range(mix.edges[b], mix.edges[b + 1]):
            state.slope[i] *= scale
            state.curvature[i] *= scale
        state.terms[mix.edges[b]] = distance
        state.value += distance


cdef void evaluate(const Mixture* mix, const double* shares, State* state) noexcept nogil:
    cdef Py_ssize_t j, n = mix.n
    mix_rows(state.slope, mix.basis, shares, SMALLEST_FIT, mix.k, n)
    differentiate(mix.divergence, mix.observed, state.slope, state.curvature, state.terms, n)
    if mix.divergence == ROOT_HELLINGER:
        take_roots(mix, state)
    dot_rows(state.gradient, mix.basis, state.slope, mix.k, n)
    if mix.penalty != NULL:
        for j in range(mix.k):
            state.gradient[j] += dot(mix.penalty + j * mix.k, shares, mix.k)
            if mix.divergence == ROOT_HELLINGER:
                state.value += shares[j] * dot(mix.penalty + j * mix.k, shares, mix.k) / 2


cdef void subtract_root_curvature(const Mixture* mix, State* state) noexcept nogil:
    # Only nine tenths of the exact term, which would leave the Hessian singular at best.
    # Blocks are a few bins long, too short to repay a call of `dot`.
    cdef Py_ssize_t b, i, j, k = mix.k
    cdef double total
    cdef double* part = state.block_gradient
    for b in range(mix.blocks):
        for j in range(k):
            total = 0
            for i in range(mix.edges[b], mix.edges[b + 1]):
                total += mix.basis[j * mix.n + i] * state.slope[i]
            part[j] = total
            total *= -0.9 / state.terms[mix.edges[b]]
            for i in range(j + 1):
                state.hessian[j * k + i] += total * part[i]


cdef void form_hessian(const Mixture* mix, State* state, bint majorise, bint rough) noexcept nogil:
    cdef Py_ssize_t i, j, first = 0
    cdef int k = mix.k, n = mix.n, length, tile = TILE
    cdef double one = 1
    memset(state.hessian, 0, mix.k * mix.k * sizeof(double))
    if rough:
        add_rough_products(state.hessian, mix.basis, state.curvature, k, n, <float*> state.tile)
    while first < n and not rough:
        length = min(<Py_ssize_t> TILE, n - first)
        for j in range(k):
            multiply(
                state.tile + j * TILE, mix.basis + j * mix.n + first, state.curvature + first, length
            )
        if k < BLAS_CLASSES:
            add_products(state.hessian, k, state.tile, TILE, mix.basis + first, n, length)
        else:
            dgemm("T", "N", &k, &k, &length, &one, state.tile, &tile,
                  <double*> mix.basis + first, &n, &one, state.hessian, &k)
        first += length
    if mix.divergence == ROOT_HELLINGER and not majorise:
        subtract_root_curvature(mix, state)
    for i in range(k):
        for j in range(i + 1):
            if mix.penalty != NULL:
                state.hessian[i * k + j] += mix.penalty[i * k + j]
            state.hessian[j * k + i] = state.hessian[i * k + j]


cdef inline double duality_gap(Py_ssize_t k, const double* shares, State* state) noexcept nogil:
    """For a convex objective, a bound on its distance from the minimum."""
    cdef double least = INFINITY, mean = 0
    cdef Py_ssize_t j
    for j in range(k):
        least = min(least, state.gradient[j])
        mean += shares[j] * state.gradient[j]
    return mean - least


cdef inline double rate_along(Py_ssize_t k, const double* shares, State* state) noexcept nogil:
    # Centring the gradient keeps rounding in the direction's sum out of a tiny rate.
    cdef double mean = 0, rate = 0
    cdef Py_ssize_t j
    for j in range(k):
        mean += shares[j] * state.gradient[j]
    for j in range(k):
        rate += (state.gradient[j] - mean) * state.direction[j]
    return rate


cdef bint line_search(const Mixture* mix, double* shares, State* state) noexcept nogil:
    """Step toward `target`. Judged by derivatives, which need no logarithms and round less."""
    cdef Py_ssize_t j, _, k = mix.k
    cdef double length = 1, value = state.value, rate
    for j in range(k):
        state.direction[j] = state.target[j] - shares[j]
    rate = rate_along(k, shares, state)
    if not rate < 0:
        return False
    for _ in range(60):
        for j in range(k):
            state.trial[j] = (1 - length) * shares[j] + length * state.target[j]
        evaluate(mix, state.trial, state)
        if rate_along(k, state.trial, state) <= -0.5 * rate and state.value <= value * (1 + 1e-9):
            memcpy(shares, state.trial, k * sizeof(double))
            return True
        length /= 2
    return False


cdef bint iterate_quickly(
    const Mixture* mix, double* shares, State* state, double tolerance
) noexcept nogil:
    """Steps from a rough Hessian, kept while it serves. The gradient and the gap stay exact."""
    cdef double gap, last_gap = 0
    cdef Py_ssize_t _
    evaluate(mix, shares, state)
    for _ in range(QUICK_STEPS):
        gap = duality_gap(mix.k, shares, state)
        if gap <= tolerance:
            return True
        if not (gap < REUSE_GAP and gap < REUSE_RATE * last_gap):
            form_hessian(mix, state, False, True)
            if not build_tableau(state.tableau, mix.k, state.hessian, shares, 1e-5):
                return False
        last_gap = gap
        if not solve_tableau(state.tableau, mix.k, state.gradient, shares, state.target):
            return False
        if not line_search(mix, shares, state):
            return False
    return False


cdef void damp_hessian(Py_ssize_t k, State* state, double gap) noexcept nogil:
    """A class that produces almost none of the values has no curvature to limit its step."""
    cdef Py_ssize_t j
    for j in range(k):
        state.hessian[j * k + j] += min(gap, 1) + 1e-9 * state.hessian[j * k + j]


cdef bint iterate(const Mixture* mix, double* shares, State* state) noexcept nogil:
    cdef bint root = mix.divergence == ROOT_HELLINGER, majorise = False, damped = False, fresh
    cdef double tolerance = 1e-8 * mix.blocks if root else 1e-10, gap, last_gap = 0
    cdef Py_ssize_t step
    if tableau_size(mix.k) and iterate_quickly(mix, shares, state, tolerance):
        return True
    evaluate(mix, shares, state)
    for step in range(MAX_STEPS):
        gap = duality_gap(mix.k, shares, state)
        if gap <= tolerance:
            return True
        fresh = not (gap < 1e-2 and gap < 0.05 * last_gap)  # else the last Hessian still serves
        if fresh:
            form_hessian(mix, state, majorise, False)
            if damped or step >= QUICK_STEPS:
                damp_hessian(mix.k, state, gap)
        last_gap = gap
        if solve_quadratic(
            mix.k, state.hessian, state.gradient, shares, state.zeros, state.unbounded,
            state.target, state.quadratic,
        ) and line_search(mix, shares, state):
            majorise = False
            continue
        if fresh and majorise:
            return gap <= 1e3 * tolerance  # rounding allows no further step
        majorise = damped = True
        evaluate(mix, shares, state)
    return False


cdef void warm_up_by_em(const Mixture* mix, double* shares, State* state) noexcept nogil:
    """Cheap steps toward the maximum. All but the last go twice as far as EM's."""
    cdef Py_ssize_t j, step
    cdef double mean, factor, total
    for step in range(EM_STEPS):
        evaluate(mix, shares, state)
        mean, total = dot(shares, state.gradient, mix.k), 0
        if not mean < 0:
            return
        for j in range(mix.k):
            factor = state.gradient[j] / mean
            shares[j] *= factor * (min(max(factor, 0.1), 2) if step < EM_STEPS - 1 else 1)
            total += shares[j]
        for j in range(mix.k):
            shares[j] /= total


cdef bint maximise_on_line(const Mixture* mix, double* shares) noexcept nogil:
    """The likelihood of two classes, by Halley's steps within a bracket."""
    cdef double sums[3]
    cdef double share = shares[1], low = -1, high = 2, step
    cdef Py_ssize_t _
    for _ in range(QUICK_STEPS):
        ratio_moments(sums, mix.basis, mix.basis + mix.n, mix.observed, share, SMALLEST_FIT, mix.n)
        if sums[0] * (1 - share) <= 1e-10 and -sums[0] * share <= 1e-10:  # the duality gap
            shares[0], shares[1] = 1 - share, share
            return True
        if sums[0] > 0:
            low = share
        else:
            high = share
        step = sums[0] / sums[1]
        share = min(max(share + step / min(max(1 - step * sums[2] / sums[1], 0.25), 4), 0), 1)
        if not low < share < high or sums[1] > 1e20:
            share = (max(low, 0) + min(high, 1)) / 2
    return False


cdef bint refine_every_dip(const Mixture* mix, double* shares, State* state) noexcept nogil:
    """Two classes: descend from each local minimum of a grid and keep the lowest end."""
    cdef double values[GRID]
    cdef double point[2]
    cdef double best = state.value
    cdef Py_ssize_t i
    for i in range(GRID):
        point[1] = (i + 0.5) / GRID
        point[0] = 1 - point[1]
        evaluate(mix, point, state)
        values[i] = state.value
    for i in range(GRID):
        if (i == 0 or values[i] < values[i - 1]) and (i == GRID - 1 or values[i] <= values[i + 1]):
            point[1] = (i + 0.5) / GRID
            point[0] = 1 - point[1]
            if not iterate(mix, point, state):
                return False
            if state.value < best * (1 - 1e-12):
                best, shares[0], shares[1] = state.value, point[0], point[1]
    return True


cdef bint minimise_divergence(
    const Mixture* mixture, double* shares, double* workspace
) noexcept nogil:
    """Move `shares` from a point inside the simplex to the minimum; False if not reached."""
    cdef State state = lay_out(mixture.k, mixture.n, workspace)
    cdef Mixture squared = mixture[0]
    if mixture.divergence == LIKELIHOOD and mixture.penalty == NULL:
        if mixture.k > 2 and not mixture.near:
            warm_up_by_em(mixture, shares, &state)
        elif mixture.k == 2 and maximise_on_line(mixture, shares):
            return True
    if mixture.divergence != ROOT_HELLINGER:
        return iterate(mixture, shares, &state)
    # A sum of roots is not convex, so start from the minimum of the squares, which is.
    squared.divergence = HELLINGER
    if not iterate(&squared, shares, &state):
        return False
    if mixture.blocks == 1 and mixture.penalty == NULL:
        return True
    if not iterate(mixture, shares, &state):
        return False
    return mixture.k != 2 or mixture.penalty != NULL or refine_every_dip(mixture, shares, &state)
