"""`packet list`, `show` and `verify`."""

from typing import TYPE_CHECKING

from charter.operations.decorators import operation
from charter.packets.views import PacketView, build_packet_view
from charter.project.project import Project
from charter.records.runs import Packet

if TYPE_CHECKING:
    from charter.packets.storage import PacketCheck


@operation
def list_packets(
    project: Project, *, consumer: str | None = None, limit: int | None = None, prompts: bool = True
) -> list[PacketView]:
    """Return packets, oldest first. `limit` selects the newest."""
    with project.open_read() as context:
        consumer_id = context.registry.resolve_id(consumer) if consumer else None
        packets = context.index.find(Packet, consumer_id=consumer_id, last=limit)
        return [build_packet_view(context, packet, None if prompts else b"") for packet in packets]


@operation
def show_packet(project: Project, name: str) -> PacketView:
    with project.open_read() as context:
        return build_packet_view(context, context.index.resolve(Packet, name))


@operation
def verify_packet(project: Project, name: str) -> PacketCheck:
    """Rebuild the prompt from its pinned parts, and check it and the stored prompt against the hash."""
    from charter.packets import storage

    with project.open_read() as context:
        return storage.verify_packet(project.store, context.index.resolve(Packet, name))
