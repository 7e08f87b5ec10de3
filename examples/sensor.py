"""Is an overheating alarm stable under noise, and can it stay off while the machine is hot?

A GRU reads temperature and vibration, in their own units, and learns to raise the alarm when
the two are high together, or the temperature is very high.

    python examples/sensor.py
"""

import numpy as np
import torch
from torch import Tensor, nn

import wfa2formal as w2f

LOW, HIGH, STEPS = [20.0, 0.0], [110.0, 10.0], 5
QUERIES = """
let hot = feature("temperature") > 80
let scorching = feature("temperature") > 100

stable:  certain(finally unchanged) over ball(row, radius=[0.5, 0.1]) for row in sample >= 0.9
silent:  certain(always (hot implies alarm)) over any{1,5}
prompt:  certain(always (scorching implies alarm)) over any{1,5}
calm:    certain(always ok) over vectors(feature("temperature") < 55){1,5}
"""


class Alarm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([65.0, 5.0]))
        self.register_buffer("spread", torch.tensor([25.0, 3.0]))
        self.gru, self.out = nn.GRU(2, 6, batch_first=True), nn.Linear(6, 2)

    def forward(self, readings: Tensor) -> Tensor:
        return self.out(self.gru((readings - self.mean) / self.spread)[0])


def train(readings: np.ndarray) -> Alarm:
    torch.manual_seed(0)
    model, inputs = Alarm(), torch.from_numpy(readings)
    stress = inputs[..., 0] + 2 * inputs[..., 1]
    danger = 0.9 * stress + 0.1 * torch.cat([stress[:, :1], stress[:, :-1]], dim=1) > 85
    optimiser = torch.optim.Adam(model.parameters(), lr=0.05, weight_decay=1e-3)
    for _ in range(80):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs).transpose(1, 2), danger.long()).backward()
        optimiser.step()
    return model


readings = np.random.default_rng(0).uniform(LOW, HIGH, (440, STEPS, 2)).astype(np.float32)
model, sample = train(readings[:400]), readings[400:]
network = w2f.Network.from_module(
    model,
    features=["temperature", "vibration"],
    low=LOW,
    high=HIGH,
    labels=["ok", "alarm"],
    codebook=8,
)
results = w2f.verify(network, sample, QUERIES, calls=20_000)
print(results)
results.write("sensor.html")
