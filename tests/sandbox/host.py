"""What every pod on the node shares."""
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from .addresses import Addresses
from .api import Api
from .network import Network
from .storage import Storage

NODE_NAME = "sandbox"


@dataclass
class Host:
    folder: Path
    ca: bytes
    addresses: Addresses
    api: Api
    network: Network
    storage: Storage
    prober: aiohttp.ClientSession
