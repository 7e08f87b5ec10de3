"""When does each digit come to dominate, as an LSTM reads an image row by row?

This follows the image study of Zhang et al., "Decision-Guided Weighted Automata Extraction from
Recurrent Neural Networks" (AAAI 2021), on the 8 x 8 digits of Alpaydin and Kaynak that scikit-learn
ships. Rows are vectors, so a codebook of typical rows serves as the alphabet.

    python examples/digits.py
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import wfa2formal as w2f

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
ROWS = [2, 4, 6, 8]


class RowReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(8, 32, batch_first=True)
        self.out = nn.Linear(32, len(DIGITS))

    def forward(self, rows: Tensor) -> Tensor:
        steps, _ = self.lstm(rows)
        return self.out(steps[:, -1])


def train(images: np.ndarray, digits: np.ndarray) -> RowReader:
    torch.manual_seed(0)
    model, inputs, targets = RowReader(), torch.from_numpy(images), torch.from_numpy(digits)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(300):
        batch = torch.randint(len(inputs), (64,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
        optimiser.step()
    return model


def main() -> None:
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.images))
    images, digits = (data.images[order] / 16).astype(np.float32), data.target[order]
    sample, test = images[:1500], images[1500:]
    model = train(sample, digits[:1500])

    network = w2f.Network.from_module(model, features=8, labels=DIGITS)
    automaton = w2f.extract(network, sample, states=600)
    fidelity = w2f.score(automaton, network, test).consistency_rate
    print(f"{automaton.states} states; agreement with the network on unseen images: {fidelity:.2f}")

    queries = [
        f"{digit}_{row}: probability(eventually {digit} within {row})"
        for digit in DIGITS
        for row in ROWS
    ]
    results = w2f.check(automaton, "\n".join(queries))
    with torch.no_grad():
        tops = np.stack([model(torch.from_numpy(sample[:, :n])).argmax(1) for n in range(1, 9)])

    print("\nProbability that a digit has been on top by each row: automaton (network)")
    print("row  " + "".join(f"{row:>13}" for row in ROWS))
    for number, digit in enumerate(DIGITS):
        print(f"{digit:<5}", end="")
        for row in ROWS:
            counted = (tops[:row] == number).any(axis=0).mean()
            print(f"  {results[f'{digit}_{row}'].value:.2f} ({counted:.2f})", end="")
        print()


if __name__ == "__main__":
    main()
