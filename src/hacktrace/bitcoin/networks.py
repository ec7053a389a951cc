"""The Bitcoin networks, and the constants that tell them apart."""

from dataclasses import dataclass

from hacktrace.errors import InputError


@dataclass(frozen=True)
class Network:
    name: str
    core_name: str
    """As `getblockchaininfo` gives it."""
    magic: bytes
    """In file order."""
    genesis_hash: str
    p2pkh_version: int = 0x6F
    p2sh_version: int = 0xC4
    bech32_prefix: str = "tb"

    def __str__(self) -> str:
        return self.name


MAINNET = Network(
    "mainnet",
    "main",
    bytes.fromhex("f9beb4d9"),
    "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f",
    p2pkh_version=0x00,
    p2sh_version=0x05,
    bech32_prefix="bc",
)
TESTNET3 = Network(
    "testnet3",
    "test",
    bytes.fromhex("0b110907"),
    "000000000933ea01ad0ee984209779baaec3ced90fa3f408719526f8d77f4943",
)
TESTNET4 = Network(
    "testnet4",
    "testnet4",
    bytes.fromhex("1c163f28"),
    "00000000da84f2bafbbc53dee25a72ae507ff4914b867c565be350b0da8bf043",
)
SIGNET = Network(
    "signet",
    "signet",
    bytes.fromhex("0a03cf40"),
    "00000008819873e925422c1ff0f99f7cc9bbb232af63a077a480a3633bee1ef6",
)
"""A custom signet has its own magic, but this genesis block and these addresses."""
REGTEST = Network(
    "regtest",
    "regtest",
    bytes.fromhex("fabfb5da"),
    "0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206",
    bech32_prefix="bcrt",
)
NETWORKS = (MAINNET, TESTNET3, TESTNET4, SIGNET, REGTEST)


def network_named(name: str) -> Network:
    """Takes our names and Bitcoin Core's."""
    for network in NETWORKS:
        if name.strip().lower() in (network.name, network.core_name):
            return network
    known = ", ".join(network.name for network in NETWORKS)
    raise InputError(f"{name!r} is not a Bitcoin network. Choose one of {known}.")


def network_with_genesis(block_hash: str) -> Network | None:
    return next((network for network in NETWORKS if network.genesis_hash == block_hash), None)
