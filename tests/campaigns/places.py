"""Names for a run's requests that hold from one run, and one shoot, to the next. Their order does not."""
import re
from collections import Counter
from dataclasses import dataclass

from harness.state import mask


def label(shoot, request):
    path = mask(shoot, request.path.partition("?")[0])
    created = re.search(rb'"name":"([^"]*)"', request.body) if request.method == "POST" else None
    verb = "WATCH" if request.watch else request.method
    if verb == "PUT" and "/leases/" in path:
        verb = "HOLD" if re.search(rb'"holderIdentity":"[^"]', request.body) else "RELEASE"
    return f"{request.cluster} {verb} {path}" + (f" {mask(shoot, created[1].decode())}" if created else "")


@dataclass(frozen=True, order=True)
class Place:
    label: str
    earlier: int  # how many requests with this label come before it

    def inject(self, fault, proxy, shoot):
        return proxy.on(fault, where=lambda request: label(shoot, request) == self.label, skip=self.earlier)


def places(shoot, requests):
    """A Lease is renewed by the clock, always alike, so two writes that hold it stand for all."""
    counts = Counter(label(shoot, request) for request in requests)
    return sorted(Place(name, earlier) for name, count in counts.items()
                  for earlier in range(min(count, 2) if " HOLD " in name else count))
