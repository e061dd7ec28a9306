"""Turns spec commits into versions, changes, events and work items. Start reading at `sync_head`.

A transition is what one commit does to one document. A change is the stored record of a transition, identified by
content, so many commits can make the same change. The lineage is the index of the changes in HEAD's history: it numbers
commits with `seq`, parents first, and has a step for each change that a commit makes. A change may include others
(`Change.carries`), as a squash does. A work item is on every branch that makes or includes its change.
"""
