"""Embeds documents with a compiled encoder, and remembers each one's embeddings by its name."""

import torch
from torch import nn
from torch.nn import functional


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5000, 128)
        self.mix = nn.Linear(128, 512)
        self.project = nn.Linear(512, 2048)

    def forward(self, tokens):
        hidden = functional.gelu(self.mix(self.embedding(tokens)))
        return self.project(hidden)


encoder = torch.compile(Encoder().to("cuda").eval())
embeddings_by_name = {}

with torch.no_grad():
    for number in range(40):
        tokens = torch.randint(5000, (1024,), device="cuda")
        embeddings = encoder(tokens)
        embeddings_by_name[f"document-{number}"] = embeddings

print("documents:", len(embeddings_by_name))
