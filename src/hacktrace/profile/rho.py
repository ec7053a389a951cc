"""ρ, and the thresholds at which each node is terminal."""

import numpy as np

from hacktrace.profile.columns import Amounts, Roles
from hacktrace.profile.model import ALWAYS_TERMINAL, NEVER, STEPS, Counts, Floats
from hacktrace.subnetwork.model import Role


def rho_of(has_role: Roles, received: Amounts, sent: Amounts) -> tuple[Floats, Counts]:
    """ρ = sent / received, NaN for a source, and the first threshold at which a node is terminal.

    The paper displays the fraction upside down; its prose and its examples use this one.
    """
    rho = sent.astype(np.float64) / np.maximum(received, 1).astype(np.float64)
    rho[has_role(Role.SOURCE) | (received == 0)] = np.nan
    always, may_be = has_role(*ALWAYS_TERMINAL), has_role(Role.WALLET) & (rho < 0.99)
    rho[always] = 0
    terminal_from = np.where(always | may_be, 0, NEVER)
    # The least k with sent / received ≤ k / 50, in integers so that a ρ of exactly 0.1 counts.
    rows = np.flatnonzero(may_be & (rho > 0))
    terminal_from[rows] = (sent[rows].astype(object) * STEPS - 1) // received[rows].astype(object)
    return rho, terminal_from
