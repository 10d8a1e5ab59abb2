"""Draws a scene on a canvas: basins, borders, attractors, cycles, and their legend."""

from typing import Any

import numpy as np

from plrnn_widgets.dynamics.attractors import match_attractors
from plrnn_widgets.dynamics.basins import UNDECIDED
from plrnn_widgets.dynamics.sampling import flows
from plrnn_widgets.widgets import palette
from plrnn_widgets.widgets.canvas import Canvas, Key
from plrnn_widgets.widgets.layers import Points
from plrnn_widgets.widgets.portrait_geometry import borders, flatten, graph, near_view, path
from plrnn_widgets.widgets.portrait_scene import Scene

_MOST_MARKERS = 300
_MOST_BORDERS = 200
_MOST_NAMED = 8
_LONGEST_MARKED_PERIOD = 100


class PortraitPicture:
    """The layers of a phase portrait. `colours` has one entry for each attractor on show."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.basins, self.clouds = canvas.raster(), canvas.raster()
        self.borders = canvas.curves(palette.INK, 1, "dashed", opacity=0.5)
        self.diagonal = canvas.curves(palette.GREY, 1)
        self.graph = canvas.curves(width=2.4)
        self.stable_manifolds = canvas.curves(width=0.9, opacity=0.8)
        self.unstable_manifolds = canvas.curves(width=1.8, style="dotted")
        self.trails = canvas.curves(palette.GREY, 1)
        self.trail_ends = canvas.points(palette.GREY, size=24)
        self.loops = canvas.curves(width=1.1)
        self.highlight = canvas.curves(width=2)
        self.orbit = canvas.curves(width=1, opacity=0.55)
        self.orbit_points = canvas.points(size=12)
        self.virtual = canvas.points(size=70, filled=False, marker="crosshair")
        self.slow = canvas.points(size=60, filled=False, marker="square")
        self.continua = canvas.curves(width=4)
        self.unstable_backs = canvas.points(palette.PAPER, size=105)
        self.unstable = canvas.points(size=68, filled=False)
        self.unstable.mark.stroke_width = 1.4
        self.stable = canvas.points(size=95)
        self.rings = canvas.points(size=280, filled=False)
        self.colours: list[str] = []
        self._attractors: tuple[Any, ...] = ()
        self._keys: dict[str, list[Key]] = {"scene": [], "overlays": [], "orbit": []}
        self._orbit_paths: list[Any] = []

    def show(self, scene: Any) -> None:
        if scene.attractors is not None:  # the colours outlast a glimpse
            self._keep_colours(scene.attractors)
        pairs = list(zip(scene.attractors or (), self.colours, strict=False))
        keys = [
            *self._show_basins(scene, pairs),
            *self._show_cycles(scene, pairs),
            *self._show_trails(scene),
            *self._show_lines(scene),
        ]
        self._set_keys("scene", keys)
        self.canvas.set_notice(_notice(scene))

    def show_overlays(self, scene: Any, virtual: Any, manifolds: Any) -> None:
        keys = []
        self.virtual.show([] if virtual is None else self._in_view(scene, virtual.points))
        if virtual is not None:
            keys.append(Key("virtual fixed point", symbol="×"))
        for layer, side in (self.stable_manifolds, "stable"), (self.unstable_manifolds, "unstable"):
            layer.show([] if manifolds is None else [scene.plane.project(getattr(manifolds, side))])
        if manifolds is not None:
            keys += [Key("stable manifold", symbol="―"), Key("unstable manifold", symbol="┈")]
        self._set_keys("overlays", keys)
        self.orbit.colour = palette.INK if manifolds is None else palette.PATH
        self._draw_orbit()

    def show_highlight(self, scene: Any, cycle: Any) -> None:
        points = np.empty((0, scene.model.size)) if cycle is None else cycle.points
        self.rings.show(flatten(scene.plane, points[:_LONGEST_MARKED_PERIOD]))
        self.highlight.show([_loop(scene, points)] if len(points) > 1 else [])

    def show_orbit(self, scene: Any, orbit: Any) -> None:
        self._orbit_paths = [] if orbit is None else [path(scene.plane, orbit)]
        self._draw_orbit()
        marked = orbit is not None and scene.model.size > 1
        self.orbit_points.show(flatten(scene.plane, orbit[:80]) if marked else [])

    def _draw_orbit(self) -> None:
        """Among manifolds it has a colour of its own."""
        self.orbit.show(self._orbit_paths)
        coloured = bool(self._orbit_paths) and self.orbit.colour != palette.INK
        self._set_keys("orbit", [Key("orbit", self.orbit.colour, "―")] * coloured)

    def _set_keys(self, part: str, keys: list[Key]) -> None:
        self._keys[part] = keys
        self.canvas.set_legend([key for keys in self._keys.values() for key in keys])

    def _keep_colours(self, attractors: tuple[Any, ...]) -> None:
        """An attractor has the colour of its period, or the one it had a moment ago."""
        any_aperiodic = any(each.period is None for each in attractors)
        colours = [
            "" if old is None or self._attractors[old].period != new.period else self.colours[old]
            for new, old in zip(
                attractors, match_attractors(self._attractors, attractors), strict=True
            )
        ]
        for index, attractor in sorted(enumerate(attractors), key=lambda a: a[1].kind != "chaotic"):
            fresh = palette.attractor_colour(attractor.period, colours, any_aperiodic)
            colours[index] = colours[index] or fresh
        self._attractors, self.colours = attractors, colours

    def _show_basins(self, scene: Any, pairs: list[Any]) -> list[Key]:
        basins = scene.basins
        if basins is None:
            self.basins.clear()
            return [Key(attractor.name, colour, "●") for attractor, colour in pairs[:_MOST_NAMED]]
        cycle = 25 * len(palette.CATEGORIES)  # a picture has 256 colours, and the spare ones repeat
        labels = basins.labels
        if len(self.colours) > cycle:
            labels = np.where(labels < 0, labels, labels % cycle)
        faded = [palette.CLEAR, palette.faded(palette.DIVERGED, palette.PALE)]
        for attractor, colour in pairs:
            plain = scene.model.size == 2 and _is_marked(attractor)
            faded.append(palette.faded(colour, palette.WASH if plain else palette.PALE))
        self.basins.show(labels - UNDECIDED, faded, scene.xlim, scene.ylim)
        outcomes = [
            (name + " (outside the clamp)" * attractor.outside_clamp, share, colour, "●")
            for attractor, name, share, colour in zip(
                basins.attractors, basins.names, basins.shares, self.colours, strict=True
            )
        ]
        if rest := outcomes[_MOST_NAMED:]:
            others = f"{len(rest)} more", sum(outcome[1] for outcome in rest), palette.INK, "●"
            outcomes[_MOST_NAMED:] = [others]
        if basins.diverged:
            outcomes.append(("diverges", basins.diverged, palette.DIVERGED, "■"))
        if basins.undecided:
            outcomes.append(("undecided", basins.undecided, palette.INK, "□"))
        return [Key(f"{name}: {_percent(share)}", *look) for name, share, *look in outcomes]

    def _show_cycles(self, scene: Any, pairs: list[Any]) -> list[Key]:
        stable = [(each.points, colour) for each, colour in pairs if _is_marked(each)]
        clouds = [(each, colour) for each, colour in pairs if not _is_marked(each)]
        drawn = {each.cycle.key for each, _ in pairs if each.cycle is not None}
        unstable, continua = [], []
        for cycle in scene.cycles or ():
            look = cycle.points, palette.period_colour(cycle.period)
            if cycle.ends is not None:
                continua += [
                    (flatten(scene.plane, ends), look[1]) for ends in cycle.ends.swapaxes(0, 1)
                ]
            elif not cycle.stable:
                unstable.append((cycle.points, palette.GREY if cycle.outside_clamp else look[1]))
            elif cycle.key not in drawn:
                stable.append(look)
        self._show_markers(self.stable, scene, stable)
        self._show_markers(self.unstable, scene, unstable)
        self.unstable_backs.show(np.column_stack([self.unstable.mark.x, self.unstable.mark.y]))
        self.continua.show([line for line, _ in continua], [colour for _, colour in continua])
        self._show_clouds(scene, clouds, stable)
        slow = [] if scene.slow is None else self._in_view(scene, scene.slow.points)
        self.slow.show(slow)
        neutral = any(cycle.kind == "centre" and cycle.ends is None for cycle in scene.cycles or ())
        present = {
            Key("not stable" if neutral else "unstable", symbol="○"): len(self.unstable.mark.x),
            Key("outside the clamp", palette.GREY, "○"): any(
                c == palette.GREY for _, c in unstable
            ),
            Key("continuum", symbol="―"): continua,
            Key("slow point", symbol="□"): len(slow),
        }
        return [key for key, shown in present.items() if shown]

    def _show_clouds(self, scene: Any, clouds: list[Any], stable: list[Any]) -> None:
        """Aperiodic attractors: a line where the orbit moves smoothly, otherwise dots."""
        lines = [(_loop(scene, p), c) for p, c in stable if scene.model.size == 1 and len(p) > 1]
        dots = []
        for attractor, colour in clouds:
            if scene.model.size == 1:
                lines.append((path(scene.plane, attractor.points[:60]), colour))
            elif flows(orbit := attractor.points[:3000]):
                lines.append((path(scene.plane, orbit), colour))
            else:
                dots.append((flatten(scene.plane, attractor.points), colour))
        self.loops.show([line for line, _ in lines], [colour for _, colour in lines])
        if dots:
            points, colours = zip(*dots, strict=True)
            self.clouds.show_dots(points, colours, scene.xlim, scene.ylim, (260, 260))
        else:
            self.clouds.clear()

    def _show_trails(self, scene: Any) -> list[Key]:
        orbits = [] if scene.trails is None else scene.trails.swapaxes(0, 1)
        lines = [
            path(scene.plane, near_view(scene.plane, z, scene.xlim, scene.ylim)) for z in orbits
        ]
        self.trails.show(lines)
        self.trail_ends.show(self._in_view(scene, scene.trails[-1]) if lines else [])
        text = f"first {len(orbits[0]) - 1} steps of {len(lines)} orbits" if lines else ""
        return [Key(f"{text} (looking for attractors)", palette.GREY, "―")] * bool(lines)

    def _show_lines(self, scene: Any) -> list[Key]:
        model, cobweb = scene.model, scene.model.size == 1
        self.graph.show([graph(model, scene.xlim)] if cobweb else [])
        self.diagonal.show([np.transpose([scene.xlim, scene.xlim])] if cobweb else [])
        lines = borders(model, scene.plane, scene.xlim, scene.ylim)
        shown = 0 < len(lines) <= _MOST_BORDERS
        self.borders.mark.opacities = [min(0.5, 1.7 / (1 + len(lines)) ** 0.5)]
        self.borders.show(list(lines) if shown else [])
        return [Key("border", symbol="┄")] * shown

    def _show_markers(self, layer: Points, scene: Scene, sets: list[Any]) -> None:
        points = [self._in_view(scene, states) for states, _ in sets]
        colours = [c for part, (_, c) in zip(points, sets, strict=True) for _ in range(len(part))]
        layer.show(np.vstack([np.empty((0, 2)), *points])[:_MOST_MARKERS], colours[:_MOST_MARKERS])

    @staticmethod
    def _in_view(scene: Any, states: Any) -> Any:
        points = flatten(scene.plane, states)
        low, high = np.transpose([scene.xlim, scene.ylim])
        return points[((low <= points) & (points <= high)).all(axis=1)][:_MOST_MARKERS]


def _notice(scene: Any) -> str:
    if scene.basins is not None and scene.basins.diverged == 1:
        return "Every start in view diverges"
    if scene.basins is None and scene.attractors == ():
        return "No attractor found so far"
    return ""


def _is_marked(attractor: Any) -> bool:
    return attractor.period is not None and attractor.period <= _LONGEST_MARKED_PERIOD


def _loop(scene: Any, points: Any) -> Any:
    return path(scene.plane, np.vstack([points, points[:1]]))


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return "100%" if share == 1 else f"{min(share, 0.999):.1%}"
