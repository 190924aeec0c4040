"""Turns how the store stands into events: one when something changes, restarts or not."""

from msgspec.structs import replace

from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.model.worker_messages import Contact, Low
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable

PRODUCTS_NAMED = 50


class StoreEvents(EnginePart):
    def __init__(self, context: EngineContext) -> None:
        super().__init__(context)
        self.signals = {Contact: self._compare_contact, Low: self._compare_stock}
        self._contact = RowTable(context, "contact", Contact)
        self._low = RowTable(context, "low", Low)

    def _compare_contact(self, now: Contact) -> None:
        before, me = self._contact.get("") or Contact(), self.context.store
        if now.is_cut:  # the others' silence is then its own doing
            now = replace(now, silent=before.silent)
        if now.copied is None:
            now = replace(now, copied=before.copied)
        if now.is_cut != before.is_cut:
            self.context.emit(JobEvent("store_cut" if now.is_cut else "store_restored", store=me))
        for store in sorted(set(now.silent) ^ set(before.silent)):
            kind = "store_silent" if store in now.silent else "store_answers"
            self.context.emit(JobEvent(kind, store=store))
        if (now.copied is False) != (before.copied is False):
            kind = "store_copied" if now.copied else "store_uncopied"
            self.context.emit(JobEvent(kind, store=me))
        if now != before:
            self._contact.put("", now)

    def _compare_stock(self, now: Low) -> None:
        before = self._low.get("") or Low({})
        if fresh := [each for each in now.products if each not in before.products]:
            named = {each: now.products[each] for each in fresh[:PRODUCTS_NAMED]}
            text = ", ".join(f"product {each}: {units} left" for each, units in named.items())
            text += f", and {len(fresh) - len(named):,} more" * (len(fresh) > len(named))
            data = {"products": named, "count": len(fresh)}
            self.context.emit(JobEvent("stock_low", store=self.context.store, text=text, data=data))
        self._low.put("", now)
