"""Fixed points and cycles."""

import plrnn_widgets as pw

JOBS = {
    "`find_fixed_points`": (lambda s: pw.find_fixed_points(s.model), None),
    "`virtual_fixed_points`": (lambda s: pw.virtual_fixed_points(s.model), None),
    "`slow_points`": (lambda s: pw.slow_points(s.model), None),
    "`find_cycles`, period ≤ 8": (lambda s: pw.find_cycles(s.model, 8), None),
    "`scyfi_trace`, period 2": (lambda s: pw.scyfi_trace(s.model, 2), None),
    "`solve_itinerary`, period 3": (
        lambda s: pw.solve_itinerary(
            s.model, s.model.form.arguments(s.model.orbit(s.start, 2)) > 0
        ),
        None,
    ),
}
