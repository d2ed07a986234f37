"""What one pod's ResourceClaims ask for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..._k8s.resource_slices import Device, DeviceId, held_devices
from ..custom_objects import UnknownError
from ..fields import Field
from ..pod import Pod
from .bundles import Bundle
from .objects import CLAIM, CLASS, TEMPLATE, DraObjects
from .selectors import Selectors

MAX_DEVICES_OF_A_CLAIM = 32
MAX_SETS_OF_A_BUNDLE = 8  # every union of them is tried
NOT_MODELLED = {"adminAccess": "admin access", "capacity": "a share of a device", "tolerations": "tainted devices"}


class ImpossibleError(Exception):
    """The pod would wait for ever, however many devices are free."""


class Request(NamedTuple):
    title: str
    devices: frozenset[DeviceId]  # all that would do, whether free or not
    amount: int
    bundle: Bundle | None = None


class PodClaims(NamedTuple):
    requests: list[Request]
    bundles: list[Bundle]
    nodes: frozenset[str] | None  # a claim that is allocated already keeps the pod to its node
    unallocated: list[str]  # the claims that it names, and that other pods may name too


class ClaimReader:
    def __init__(self, objects: DraObjects) -> None:
        self._objects = objects
        self._selectors = Selectors()
        self.node_of = {device.id: pool.node for pool in objects.pools for device in pool.devices}

    def claims_of(self, pod: Pod, namespace: str) -> PodClaims:
        """Raise UnknownError or ImpossibleError."""
        if self._objects.unread:
            raise UnknownError(f"the cluster's devices could not be read: {self._objects.unread}")
        specs, nodes, unallocated = [], None, []
        for entry in Field(pod.spec["resourceClaims"], "spec.resourceClaims").elements():
            if template := entry.at("resourceClaimTemplateName").text():
                specs.append(self._find(TEMPLATE, namespace, template).at("spec", "spec"))
                continue
            name = entry.at("resourceClaimName").required().text()
            claim = self._find(CLAIM, namespace, name)
            if held := held_devices(claim.mapping()):
                here = frozenset(filter(None, map(self.node_of.get, held)))
                nodes = here if nodes is None else nodes & here
            elif f"{namespace}/{name}" not in unallocated:
                unallocated.append(f"{namespace}/{name}")
                specs.append(claim.at("spec"))
        requests: list[Request] = []
        bundles: list[Bundle] = []
        for spec in specs:
            own = self._requests(spec)
            for members, attributes in _constraints(spec).items():
                bundles.append(_bundle([own[number] for number in members], attributes))
                for number in members:
                    own[number] = own[number]._replace(bundle=bundles[-1])
            requests += own
        return PodClaims(requests, bundles, nodes, unallocated)

    def _find(self, kind: str, namespace: str, name: str) -> Field:
        if (found := self._objects.named.get((kind, namespace, name))) is None:
            where = f" in the namespace {namespace}" if namespace else ""
            raise ImpossibleError(f"there is no {kind} {name:.100}{where}")
        return found

    def _requests(self, spec: Field) -> list[Request]:
        requests = [self._request(entry) for entry in spec.at("devices", "requests").elements()]
        if sum(request.amount for request in requests) > MAX_DEVICES_OF_A_CLAIM:
            raise ImpossibleError(f"a claim can have at most {MAX_DEVICES_OF_A_CLAIM} devices")
        return requests

    def _request(self, entry: Field) -> Request:
        if entry.at("firstAvailable").elements():
            raise UnknownError("a claim lists alternatives under firstAvailable, which are not counted")
        request = entry.at("exactly") if "exactly" in entry.mapping() else entry  # v1beta1 has no such level
        if request.at("allocationMode").text() == "All":
            raise UnknownError("a claim asks for all devices that match, which is not counted")
        for key, meaning in NOT_MODELLED.items():
            if request.at(key).value:
                raise UnknownError(f"a claim asks for {meaning}, which is not counted")
        name = request.at("deviceClassName").required().text()
        own = _expressions(request)
        expressions = [*_expressions(self._find(CLASS, "", name).at("spec")), *own]
        title = f"{name} devices" + (f" that match `{' && '.join(own):.120}`" if own else "")
        devices = frozenset(device.id for device in self._matching(expressions))
        return Request(" ".join(title.split()), devices, request.at("count").replicas(1) or 1)

    def _matching(self, expressions: list[str]) -> Iterator[Device]:
        for pool in self._objects.pools:
            for device in pool.devices:
                if not all(self._selectors.matches(expression, device) for expression in expressions):
                    continue
                if pool.node is None:
                    raise UnknownError(f"the device {device.name} serves several nodes, which is not counted")
                if not pool.is_complete:
                    raise UnknownError(f"the ResourceSlices of {pool.node} are incomplete")
                if device.is_divided_on_demand:
                    raise UnknownError(f"{pool.node} divides its devices on demand, which is not counted")
                if not device.taints:
                    yield device


def _constraints(spec: Field) -> dict[frozenset[int], set[str]]:
    """The attributes that must match, by the numbers of the requests that they bind."""
    names = [entry.at("name").text() for entry in spec.at("devices", "requests").elements()]
    found: dict[frozenset[int], set[str]] = {}
    for constraint in spec.at("devices", "constraints").elements():
        if constraint.at("distinctAttribute").value:
            raise UnknownError("a claim has the constraint distinctAttribute, which is not counted")
        bound = {name.text() for name in constraint.at("requests").elements()} or set(names)
        if strays := sorted(bound.difference(names)):
            raise ImpossibleError(f"a claim's constraint names the request {strays[0]:.100}, which the claim lacks")
        if members := frozenset(number for number, name in enumerate(names) if name in bound):
            found.setdefault(members, set()).add(constraint.at("matchAttribute").required().text())
    return found


def _bundle(requests: Iterable[Request], attributes: Iterable[str]) -> Bundle:
    needs: Counter[frozenset[DeviceId]] = Counter()
    for request in requests:
        needs[request.devices] += request.amount
    if len(needs) > MAX_SETS_OF_A_BUNDLE:
        raise UnknownError("a claim's constraint binds too many different requests")
    return Bundle(tuple(sorted(attributes)), frozenset(needs.items()))


def _expressions(holder: Field) -> list[str]:
    return [selector.at("cel", "expression").required().text() for selector in holder.at("selectors").elements()]
