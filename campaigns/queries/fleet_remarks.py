"""What one repository's evidence holds beside its findings. A review on the fleet's page covers it too."""

from campaigns.gate.checks import Gate, names
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, Fleet
from runners.words import listed


def of_campaign(campaign: Campaign, fleet: Fleet) -> list[str]:
    found = []
    if any(each not in fleet.upgrades for each in campaign.upgrades):
        own = [str(each) for each in campaign.targets() if each not in fleet.targets()]
        found.append(f"It also upgrades {listed(own, len(own))}.")
    if campaign.fixes:
        found.append("Its patch holds a fix." if len(campaign.fixes) == 1 else "Its patch holds fixes.")
    return found


def of_gate(facts: Facts, gate: Gate) -> list[str]:
    found = []
    if excluded := [each for each in gate.judged if each.exclusion]:
        found.append(f"Excluded, and so not planned: {names(excluded)}.")
    if moving := [each for each in gate.tested if each.run and each.run_stands and each.run.state == "moves_only"]:
        found.append(f"The upgrade moves resources in the state of {names(moving)}.")
    if facts.reads.has_readers:
        order = facts.order_of_readers(gate.stage)
        if order.passes and (order.deferred or order.unordered):
            found.append(order.detail)
    return found
