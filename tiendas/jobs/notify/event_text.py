"""What each kind of event says in words, to a watcher and to whoever follows its run."""

from typing import NamedTuple

from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.model.specs import FAILURES
from tiendas.system.output import shown


class EventText(NamedTuple):
    headline: str  # stands alone, as an alert's title
    line: str = ""  # stands in its run's log, after the step's name; with none it is left out


def event_text(it: JobEvent) -> EventText:
    run = f"{it.flow} (run {it.run})"
    place = f"{run}, step {it.step}" if it.step else run
    if it.store is not None:
        place += f" on store {it.store}"
    plain = f"{place}: {it.kind.replace('_', ' ')} {it.state or it.status or ''}".strip()
    match it.kind:
        case "run_started":
            return EventText(f"{run} was started", f"run {it.run} started by {it.text}")
        case "run_failing":
            return EventText(f"{run} is failing")
        case "run_ended":
            return EventText(f"{run} ended as {it.status}")
        case "attempt_started" if it.attempt:
            return EventText(plain, f"attempt {it.attempt} started")
        case "attempt_ended" if it.status in FAILURES or it.text:
            return EventText(plain, f"{it.status}: {it.text}")
        case "step_ended":
            state = "" if it.state in ("", "ok") else f" ({it.state})"
            return EventText(plain, f"{it.status}{state}")
        case "attempt_stopped":
            return EventText(plain, ": ".join(filter(None, (it.status, it.text))))
        case "late":
            return EventText(plain, f"its store is back, and says {it.state or it.status}")
        case "log" | "data":
            return EventText(plain, it.text or shown(it.data))
        case "schedule_skipped" | "schedule_refused":
            outcome = it.kind.removeprefix("schedule_")
            return EventText(f"A turn of {it.flow} (schedule {it.data['id']}) was {outcome}")
        case "stock_low":
            return EventText(f"Stock is low in store {it.store}")
        case "store_uncopied":
            return EventText(f"Store {it.store} has no up-to-date copy")
        case "store_copied":
            return EventText(f"Store {it.store} is copied again")
        case "store_answers":
            return EventText(f"Store {it.store} answers again")
        case "store_cut" | "store_restored" | "store_silent":
            return EventText(f"Store {it.store} is {it.kind.removeprefix('store_')}")
    return EventText(plain)
