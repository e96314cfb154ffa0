"""Trainers find `state_dict` and `load_state_dict` by name, and do not call `set_epoch`."""

from itertools import islice

import accelerate
import pytest
import pytorch_lightning as lightning
import torch
from epochs import batches_of, numbered, rows_of

import feedline as fl

pytestmark = pytest.mark.frameworks


def new_loader():
    return fl.Loader(numbered(20), 4, shuffle=True, to="torch")


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen = []

    def training_step(self, batch, number):
        self.seen.append(rows_of(batch))
        return self.weight.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrap", [lambda loader: loader, fl.Loader.as_dataloader])
def test_lightning_resumes_within_an_epoch_and_at_its_end(tmp_path, wrap):
    def fit(checkpoint=None):
        saving = lightning.callbacks.ModelCheckpoint(
            tmp_path, "{step}", every_n_train_steps=1, save_top_k=0 if checkpoint else -1
        )
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, callbacks=[saving], **quiet)
        model = Recorder()
        trainer.fit(model, wrap(new_loader()), ckpt_path=checkpoint)
        return model.seen

    wanted = batches_of(islice(new_loader().repeat(), 15))
    assert fit() == wanted
    for step in (1, 5, 7):
        assert fit(tmp_path / f"step={step}.ckpt") == wanted[step:]


def test_accelerate_saves_and_loads_the_position(tmp_path):
    accelerator, loader = accelerate.Accelerator(cpu=True), new_loader()
    accelerator.register_for_checkpointing(loader)
    batches = iter(loader)
    next(batches), next(batches)
    accelerator.save_state(tmp_path)
    rest = batches_of(batches)
    accelerator.load_state(tmp_path)
    assert len(rest) == 3 and batches_of(loader) == rest
