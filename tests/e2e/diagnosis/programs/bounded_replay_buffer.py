"""Fits a value function to rollouts that are drawn from a buffer of the latest sixteen."""

import random
from collections import deque

import torch
from torch import nn
from torch.nn import functional

random.seed(0)
critic = nn.Sequential(nn.Linear(512, 256), nn.Tanh(), nn.Linear(256, 1)).to("cuda")
optimizer = torch.optim.RMSprop(critic.parameters(), lr=1e-3)
replay = deque(maxlen=16)


def roll_out():
    observations = torch.randn(4096, 512, device="cuda")
    return observations, observations[:, :8].sum(1, keepdim=True)


for _ in range(60):
    replay.append(roll_out())
    observations, returns = random.choice(replay)
    loss = functional.smooth_l1_loss(critic(observations), returns)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"loss: {loss.item():.3f}")
