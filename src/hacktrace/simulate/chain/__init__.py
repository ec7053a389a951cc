"""A simulated block chain: ordinary traffic, services, CoinJoins and thefts with known answers."""

from hacktrace.simulate.chain.build import demo_chain, simulate_chain
from hacktrace.simulate.chain.truth import SimulatedChain, read_truth

__all__ = ["SimulatedChain", "demo_chain", "read_truth", "simulate_chain"]
