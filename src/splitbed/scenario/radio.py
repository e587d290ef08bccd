"""Schema of the radio between UEs and their cells."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from splitbed.scenario.base import Positive, Section
from splitbed.scenario.specs import FunctionSpec

# The 3GPP macro cell: 128.1 + 37.6 log10(km) dB of loss, and 23 dBm at the UE.
_SHARED_DEFAULTS = {"max_power_w": 0.2, "loss_at_1m_db": 15.3, "path_loss_exponent": 3.76, "shadowing_db": 4}


class Radio(Section):
    model: Literal["sinr", "shared"] = "sinr"
    """`sinr`: UEs on one channel interfere. `shared`: a cell divides each channel among its senders."""
    channels: Annotated[int, Field(ge=1, le=64)] = 2
    bandwidth_mhz: Positive = 10
    """Of each channel."""
    max_power_w: Positive = 1.0
    """Under `shared` the default is 0.2."""
    noise_w: Positive = 1e-9
    """In one channel, under `sinr`."""
    noise_dbm_per_hz: Annotated[float, Field(ge=-250, le=0)] = -165
    """Under `shared`, where noise follows a sender's part of the bandwidth."""
    loss_at_1m_db: Annotated[float, Field(ge=0, le=200)] = 0
    """Under `shared` the default is 15.3."""
    path_loss_exponent: Annotated[float, Field(gt=0, le=10)] = 3.0
    """Under `shared` the default is 3.76."""
    path_loss: FunctionSpec | None = None
    """file.py:function, from an array of distances in metres to their loss in dB, in place of those two."""
    shadowing_db: Annotated[float, Field(ge=0, le=30)] = 0
    """Standard deviation of the loss from place to place. Under `shared` the default is 4."""
    shadowing_distance_m: Annotated[float, Field(ge=1)] = 50
    """Places further apart than about this are shadowed independently."""
    hysteresis_db: Annotated[float, Field(ge=0, le=30)] = 2
    """How much stronger another cell must be before a UE changes to it."""
    handover_ms: Annotated[float, Field(ge=0, le=10_000)] = 0
    """For how long a UE that changes cell can neither send nor receive. Real ones take 34 to 66."""
    frame_s: Annotated[float, Field(ge=0.001)] = 0.5
    """Time between the partition agent's decisions."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_model(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("model")).strip().lower() == "shared":
            return _SHARED_DEFAULTS | given
        return given
