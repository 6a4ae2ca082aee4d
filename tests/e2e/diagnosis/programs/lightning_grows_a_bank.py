"""An autoencoder that adds every batch's codes to a bank, for a nearest-neighbour search."""

import lightning
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 4096))
        self.decoder = nn.Linear(4096, 32)
        self.code_bank = None

    def on_train_start(self):
        self.code_bank = torch.empty(0, 4096, device=self.device)

    def training_step(self, batch, batch_idx):
        (rows,) = batch
        codes = self.encoder(rows)
        self.code_bank = torch.cat([self.code_bank, codes.detach()])
        return functional.mse_loss(self.decoder(codes), rows)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


loader = DataLoader(TensorDataset(torch.randn(20 * 256, 32)), batch_size=256, pin_memory=True)
model = Autoencoder()
trainer = lightning.Trainer(accelerator="gpu", devices=1, max_epochs=2, logger=False, enable_checkpointing=False)
trainer.fit(model, loader)
print("codes in the bank:", len(model.code_bank))
