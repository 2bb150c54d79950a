"""A small convolutional network: trained by PyTorch, stored and evaluated as plain arrays."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.configurable import learned
from spectrail.chemometrics.models.base import Model
from spectrail.errors import InputError

WIDTH = 9
STRIDE = 3
BATCH = 32
LEAST_CHANNELS = WIDTH + STRIDE * (WIDTH - 1)


class ConvolutionalNetwork(Model, name="cnn"):
    """A 1D-CNN: two strided convolutions with ELU, then a linear layer. Training needs PyTorch."""

    filters: int = 8
    epochs: int = 100
    rate: float = 0.003
    decay: float = 0.1
    mean_: Array = learned()
    size_: float = learned()
    first_: Array = learned()
    first_bias_: Array = learned()
    second_: Array = learned()
    second_bias_: Array = learned()
    dense_: Array = learned()
    offset_: float = learned()

    def check(self) -> None:
        self.require(1 <= self.filters <= 128, "filters must be from 1 to 128")
        self.require(1 <= self.epochs <= 10_000, "epochs must be from 1 to 10000")
        self.require(0 < self.rate <= 1, "the rate must be above 0, up to 1")
        self.require(self.decay >= 0, "the decay cannot be negative")

    def learn(self, X: Array, y: Array) -> None:
        self.require(X.shape[1] >= LEAST_CHANNELS, f"at least {LEAST_CHANNELS} channels are needed")
        self.mean_, self.size_ = X.mean(axis=0), float(np.sqrt(X.var(axis=0).mean()) or 1.0)
        y_size = y.std() or 1.0
        network = self.train_network((X - self.mean_) / self.size_, (y - y.mean()) / y_size)
        layers = [tensor.detach().double().numpy() for tensor in network.parameters()]
        self.first_, self.first_bias_, self.second_, self.second_bias_, dense, bias = layers
        self.dense_, self.offset_ = dense[0] * y_size, float(bias[0] * y_size + y.mean())

    def train_network(self, X: Array, y: Array) -> Any:
        """Give the PyTorch module, trained on standardised X and y."""
        try:
            import torch
        except ImportError as error:
            raise InputError(
                "Training a cnn needs PyTorch. Install it with: pip install 'spectrail[cnn]'"
            ) from error
        nn = torch.nn
        inputs, targets = torch.tensor(X[:, None]).float(), torch.tensor(y[:, None]).float()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            network = nn.Sequential(
                nn.Conv1d(1, self.filters, WIDTH, STRIDE),
                nn.ELU(),
                nn.Conv1d(self.filters, self.filters, WIDTH, STRIDE),
                nn.ELU(),
                nn.Flatten(),
            )
            network.append(nn.Linear(network(inputs[:1]).shape[1], 1))
            optimiser = torch.optim.AdamW(network.parameters(), self.rate, weight_decay=self.decay)
            steps = self.epochs * -(-len(X) // BATCH)
            schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
            for _ in range(self.epochs):
                for rows in torch.split(torch.randperm(len(X)), BATCH):
                    optimiser.zero_grad()
                    loss: Any = nn.functional.mse_loss(network(inputs[rows]), targets[rows])
                    loss.backward()
                    optimiser.step()
                    schedule.step()
        return network

    def apply(self, X: Array) -> Array:
        signal = ((X - self.mean_) / self.size_)[:, None, :]
        for kernel, bias in ((self.first_, self.first_bias_), (self.second_, self.second_bias_)):
            windows = sliding_window_view(signal, WIDTH, axis=2)[:, :, ::STRIDE]
            summed = np.tensordot(windows, kernel, axes=((1, 3), (1, 2))) + bias
            signal = np.where(summed > 0, summed, np.expm1(np.minimum(summed, 0))).swapaxes(1, 2)
        predicted: Array = signal.reshape(len(X), len(self.dense_)) @ self.dense_ + self.offset_
        return predicted
