"""Trains a small image classifier on a data set that stays in host memory."""

import torch
from torch import nn
from torch.nn import functional

all_images = torch.rand(256, 3, 224, 224)
all_labels = torch.randint(10, (256,))

model = nn.Sequential(
    nn.Conv2d(3, 16, kernel_size=8, stride=8), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(256, 10)
).to("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for epoch in range(10):
    for images, labels in zip(all_images.split(64), all_labels.split(64), strict=True):
        images = images.to("cuda")
        labels = labels.to("cuda")
        loss = functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
