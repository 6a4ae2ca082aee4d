"""Trains a classifier, then takes its mean loss over a validation set."""

import torch
from torch import nn
from torch.nn import functional


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(64, 2048)
        self.second = nn.Linear(2048, 1024)
        self.head = nn.Linear(1024, 10)

    def forward(self, x):
        x = functional.relu(self.first(x))
        x = functional.relu(self.second(x))
        return self.head(x)


features = torch.randn(60, 1024, 64, device="cuda")
labels = torch.randint(10, (60, 1024), device="cuda")
model = Classifier().to("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

for index in range(38):
    optimizer.zero_grad()
    functional.cross_entropy(model(features[index]), labels[index]).backward()
    optimizer.step()

model.eval()
total_loss = 0
for index in range(38, 60):
    total_loss += functional.cross_entropy(model(features[index]), labels[index])
print(f"validation loss: {total_loss.item() / 22:.3f}")
