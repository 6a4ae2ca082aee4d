"""A classifier that gathers an epoch's predictions for a metric, and drops them when the epoch ends."""

import lightning
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 8192))
        self.predictions = []

    def training_step(self, batch, batch_idx):
        rows, labels = batch
        logits = self.network(rows)
        self.predictions.append(logits.detach().softmax(-1))
        return functional.cross_entropy(logits, labels)

    def on_train_epoch_end(self):
        self.log("confidence", torch.cat(self.predictions).amax(-1).mean())
        self.predictions.clear()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


data = TensorDataset(torch.randn(20 * 256, 32), torch.randint(8192, (20 * 256,)))
trainer = lightning.Trainer(accelerator="gpu", devices=1, max_epochs=3, logger=False, enable_checkpointing=False)
trainer.fit(Classifier(), DataLoader(data, batch_size=256, pin_memory=True))
print(trainer.callback_metrics)
