"""What a manifest takes from its strategies. In Python they are the bases of its `Call`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from .. import model
from ..problems import Place, Problem
from .resolved import Member, Unit
from .scope import Scope


def bases_among(strategies: Sequence[Unit], place: Place, problems: list[Problem]) -> list[Unit]:
    """Those that no other one uses."""
    bases = [s for s in strategies if not any(s in other.strategies for other in strategies)]
    classes: dict[Unit, type] = {}
    try:
        for unit in reversed(strategies):
            classes[unit] = type(unit.call_name, tuple(map(classes.__getitem__, unit.bases)), {})
        type("Call", tuple(map(classes.__getitem__, bases)), {})
    except TypeError:
        message = "its strategies use the same ones in different orders: make their `use` agree"
        problems.append(Problem(place, message))
    return bases


def inherited_members(bases: Sequence[Unit], problems: list[Problem]) -> dict[str, Member]:
    """By their Python names."""
    members: dict[str, Member] = {}
    for name, member in (entry for base in bases for entry in base.members.items()):
        first = members.setdefault(name, member)
        if _stands_for(member, first):
            members[name] = member
        elif not (_stands_for(first, member) or _are_one_thing(first, member)):
            problems.append(clash(first, member))
    return members


def _stands_for(member: Member | None, other: Member) -> bool:
    return member is not None and (member is other or _stands_for(member.replaces, other))


def _are_one_thing(first: Member, second: Member) -> bool:
    """Strategies that know nothing of each other may well need the same port or value."""
    if (first.what, first.key) != (second.what, second.key):
        return False
    are_needs = all(m.need and m.need.is_required for m in (first, second))
    is_one_need = first.what == "value" and are_needs and first.symbol.type == second.symbol.type
    return is_one_need or first.what in ("port", "type variable")


def clash(first: Member, second: Member) -> Problem:
    if first.what == "alias" and first.replaces:
        first = first.replaces
    return Problem(second.place, f"{first.place.file} already has the {first.what} {first.key}")


def unmet_needs(manifest: model.Manifest, members: dict[str, Member]) -> Iterator[Problem]:
    for member in members.values():
        if member.need and member.need.is_required:
            how = "derive it" if member.what == "value" else "define it under parts"
            about = f" ({member.need.description})" if member.need.description else ""
            yield Problem(manifest.place, f"{member.place.file} needs {member.key}: {how}{about}")


def unseen_names(strategies: Sequence[Unit], user: Scope) -> Iterator[Problem]:
    """A strategy is compiled without its users, so it would take their names as undefined."""
    user = replace(user, has_type_variables=True)
    for strategy in strategies:
        # It may read one of its own where that is undefined, such as another variant's tunable.
        own = {member.key for member in strategy.members.values()}
        for path, problem in strategy.undefined_reads.items():
            if path[-1] not in own and user.find(path):
                yield problem


def cycles(members: dict[str, Member], own: Sequence[Member]) -> Iterator[Problem]:
    try:
        TopologicalSorter({name: member.reads for name, member in members.items()}).prepare()
    except CycleError as error:
        cycle = [members[name] for name in error.args[1]]
        # A derive sees only earlier ones, so an output or a need closes the cycle.
        blamed = min(cycle, key=lambda m: (m not in own, m.what != "port", m.key))
        if blamed.what == "port":
            yield Problem(blamed.place.key("shape"), "the shape depends on itself")
        else:
            way = " > ".join(member.key for member in cycle[::-1])
            yield Problem(blamed.place, f"{blamed.key} depends on itself: {way}")
