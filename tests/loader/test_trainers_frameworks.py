"""In the real trainers, a run resumed from any checkpoint sees the batches of the unbroken run."""

import sys
from itertools import islice

import accelerate
import pytest
import pytorch_lightning as lightning
import torch
import torch.distributed.checkpoint
import transformers
from epochs import batches_of, numbered, rows_of
from torchdata.stateful_dataloader import StatefulDataLoader

import feedline as fl

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore")]

STEPS = 4
WRAPS = {
    "bare": lambda loader: loader,
    "dataloader": fl.Loader.as_dataloader,
    "workers": lambda loader: loader.as_dataloader(num_workers=1, multiprocessing_context="fork"),
}


def new_loader(epoch=0, **options):
    data = numbered(3 * STEPS - 1).select("row")
    loader = fl.Loader(data, 3, shuffle=True, to="torch", **options)
    if epoch:
        loader.set_epoch(epoch)
    return loader


def unbroken(epochs, steps=STEPS):
    loader = new_loader()
    return [rows_of(loader.batch(epoch, step)) for epoch in epochs for step in range(steps)]


class Recorder(lightning.LightningModule):
    def __init__(self, make):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.make, self.seen, self.validated = make, [], []

    def train_dataloader(self):
        return self.make()

    def training_step(self, batch, number):
        self.seen.append(rows_of(batch))
        return self.weight.sum()

    def predict_step(self, batch):
        return rows_of(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Scheduled(Recorder):
    def configure_optimizers(self):
        assert self.trainer.estimated_stepping_batches  # sets the loaders up early
        return super().configure_optimizers()


class Validating(Recorder):
    def val_dataloader(self):
        return self.make()

    def on_validation_start(self):
        self.validated.append([])

    def validation_step(self, batch, number):
        self.validated[-1] += rows_of(batch)


class SaveEverywhere(lightning.callbacks.Checkpoint):
    """Saves wherever ModelCheckpoint can, and notes how many batches had been seen."""

    def __init__(self, folder):
        self.folder, self.saved = folder, {}

    def save(self, trainer, model, *_):
        if self.folder and not trainer.sanity_checking:
            path = self.folder / f"{len(self.saved)}.ckpt"
            trainer.save_checkpoint(path)
            self.saved[path] = len(model.seen)

    on_train_batch_end = on_train_epoch_end = on_validation_end = save


def new_trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", **quiet, **options)


def fit(model, folder=None, checkpoint=None, **options):
    saving = SaveEverywhere(folder)
    new_trainer(callbacks=[saving], **{"max_epochs": 3, **options}).fit(model, ckpt_path=checkpoint)
    return saving.saved


BY_STEPS = {"max_epochs": -1, "max_steps": 3 * STEPS}
RELOAD = {"reload_dataloaders_every_n_epochs": 1}


@pytest.mark.parametrize(
    ("wrap", "module", "options"),
    [
        ("bare", Recorder, {}),
        ("dataloader", Recorder, {}),
        ("workers", Recorder, {"limit_train_batches": 2}),
        ("bare", Recorder, {"limit_train_batches": 1}),
        ("bare", Recorder, {"limit_train_batches": 3}),
        ("bare", Recorder, RELOAD),
        ("dataloader", Recorder, {"limit_train_batches": 3, **RELOAD}),
        ("bare", Recorder, BY_STEPS),
        ("dataloader", Recorder, BY_STEPS | {"max_steps": 9, "limit_train_batches": 3}),
        ("bare", Recorder, BY_STEPS | RELOAD),
        ("bare", Validating, BY_STEPS),
        ("bare", Scheduled, {}),
        ("dataloader", Scheduled, BY_STEPS | {"max_epochs": 9}),
        ("bare", Validating, {}),
        ("dataloader", Validating, {"val_check_interval": 2}),
        ("bare", Validating, {"limit_train_batches": 3}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_lightning_resumes_from_every_checkpoint(tmp_path, wrap, module, options):
    def new_model():
        return module(lambda: WRAPS[wrap](new_loader()))

    whole = new_model()
    saved = fit(whole, tmp_path, **options)
    assert whole.seen == unbroken(range(3), options.get("limit_train_batches", STEPS))
    assert all(sorted(rows) == list(range(11)) for rows in whole.validated[1:])
    for path, done in saved.items():
        if done <= len(whole.seen) * 2 // 3:
            resumed = new_model()
            fit(resumed, checkpoint=path, **options)
            assert resumed.seen == whole.seen[done:], (path.name, done)


def test_lightning_resumes_a_resumed_run_that_counts_steps(tmp_path):
    options, wanted = BY_STEPS, unbroken(range(3))
    epoch_end = list(fit(Recorder(new_loader), tmp_path / "first", **options))[STEPS]
    for path, done in fit(Recorder(new_loader), tmp_path / "second", epoch_end, **options).items():
        resumed = Recorder(new_loader)
        fit(resumed, checkpoint=path, **options)
        assert resumed.seen == wanted[STEPS + done :], (path.name, done)


def test_lightning_rewinds_a_used_loader_for_a_resume_but_not_for_a_new_run(tmp_path):
    loader = new_loader()
    model = Recorder(lambda: loader)
    epoch_end = list(fit(model, tmp_path))[STEPS]
    fit(model, checkpoint=epoch_end)
    fit(model, max_epochs=1)
    assert model.seen == unbroken([0, 1, 2, 1, 2, 3])


def resumes_everywhere(new_model, folder, **options):
    whole = new_model()
    for path, done in fit(whole, folder, **options).items():
        if done <= len(whole.seen) * 2 // 3:
            resumed = new_model()
            fit(resumed, checkpoint=path, **options)
            assert resumed.seen == whole.seen[done:], (path.name, done)
    return whole.seen


@pytest.mark.parametrize("module", [Recorder, Scheduled])
@pytest.mark.parametrize("options", [{}, BY_STEPS | {"max_epochs": 9}], ids=str)
def test_lightning_starts_and_resumes_where_the_loader_was_set(tmp_path, module, options):
    seen = resumes_everywhere(lambda: module(lambda: new_loader(epoch=5)), tmp_path, **options)
    assert seen == unbroken([5, 6, 7])


@pytest.mark.parametrize("mode", ["max_size_cycle", "max_size", "min_size"])
def test_lightning_resumes_two_loaders_of_unequal_length(tmp_path, mode):
    class Both(Recorder):
        def training_step(self, batches, number):
            self.seen.append([batch and rows_of(batch) for batch in batches])
            return self.weight.sum()

    def short():
        return fl.Loader(numbered(6).select("row"), 2, shuffle=True, to="torch")

    def both():
        return lightning.utilities.CombinedLoader([new_loader(), short().as_dataloader()], mode)

    seen = resumes_everywhere(lambda: Both(both), tmp_path)
    assert [long for long, _ in seen] == unbroken(range(3), 3 if mode == "min_size" else STEPS)
    assert [rows for _, rows in seen[:3]] == batches_of(short())


@pytest.mark.parametrize("wrap", ["bare", "dataloader"])
@pytest.mark.parametrize("failing", range(STEPS, 2 * STEPS))
def test_lightning_trains_on_the_batch_whose_step_failed(tmp_path, wrap, failing):
    class Failing(Recorder):
        def on_train_batch_start(self, *_):
            if len(self.seen) == failing:
                raise ZeroDivisionError

    first, resumed = (kind(lambda: WRAPS[wrap](new_loader())) for kind in (Failing, Recorder))
    saving = lightning.callbacks.OnExceptionCheckpoint(tmp_path, "failed")
    with pytest.raises(ZeroDivisionError):
        new_trainer(callbacks=[saving], max_epochs=3, default_root_dir=tmp_path).fit(first)
    fit(resumed, checkpoint=tmp_path / "failed.ckpt")
    assert first.seen + resumed.seen == unbroken(range(3))


@pytest.mark.parametrize("module", [Recorder, Scheduled])
def test_lightning_resumes_with_smaller_batches_and_refuses_other_data(tmp_path, module):
    first = module(new_loader)
    path = list(fit(first, tmp_path, max_epochs=1))[1]
    resumed = module(lambda: fl.Loader(numbered(11).select("row"), 2, shuffle=True, to="torch"))
    fit(resumed, checkpoint=path, max_epochs=1)
    assert sorted(row for rows in first.seen[:2] + resumed.seen for row in rows) == list(range(11))
    with pytest.raises(ValueError, match="has grown"):
        fit(module(lambda: fl.Loader(numbered(12).select("row"), 3, to="torch")), checkpoint=path)


@pytest.mark.parametrize("wrap", ["bare", "dataloader"])
@pytest.mark.parametrize("batches", [1, 2])
def test_lightning_overfits_the_same_batches(wrap, batches):
    model = Recorder(lambda: WRAPS[wrap](new_loader()))
    fit(model, overfit_batches=batches)
    assert model.seen == unbroken([0, 0, 0], batches)


def test_lightning_leaves_alone_a_loader_that_a_step_iterates():
    class Drawing(Recorder):
        def training_step(self, batch, number):
            return super().training_step(next(others), number)

    others, model = new_loader(epoch=7).repeat(), Drawing(lambda: new_loader(tail="drop"))
    fit(model)
    assert model.seen == unbroken([7, 8, 9])[:9]


def test_an_old_trainer_is_refused_by_name_but_only_if_it_calls(monkeypatch, tmp_path):
    assert transformers.Trainer  # Its import replaces the module.
    monkeypatch.setattr(lightning, "__version__", "2.1.4")
    monkeypatch.setattr(sys.modules["transformers"], "__version__", "4.9.0.dev0")
    assert batches_of(new_loader()) == unbroken([0])
    with pytest.raises(ImportError, match=r"needs pytorch_lightning .* but 2\.1\.4"):
        fit(Recorder(new_loader))
    with pytest.raises(ImportError, match=r"needs transformers .* but 4\.9\.0"):
        train_with_transformers(new_loader, tmp_path)


@pytest.mark.parametrize("wrap", ["bare", "dataloader"])
def test_lightning_predicts_every_batch(wrap):
    loader = WRAPS[wrap](new_loader(rank=1, world_size=2))
    wanted = batches_of(new_loader(rank=1, world_size=2))
    assert new_trainer().predict(Recorder(None), loader) == wanted


def test_lightnings_single_batches_are_not_taken_for_peeks():
    model = Validating(new_loader)
    fit(model, val_check_interval=1, limit_val_batches=1)
    assert len(model.validated) == 1 + 3 * STEPS


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen = []

    def forward(self, row):
        self.seen.append(row.tolist())
        return {"loss": self.weight.sum()}


def train_with_transformers(make, folder, resume_at=None, accumulate=1):
    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return make()

    arguments = transformers.TrainingArguments(
        folder,
        num_train_epochs=3,
        gradient_accumulation_steps=accumulate,
        save_strategy="no" if resume_at else "steps",
        save_steps=1,
        use_cpu=True,
        disable_tqdm=True,
    )
    model = Model()
    Trainer(model, arguments).train(resume_at and f"{folder}/checkpoint-{resume_at}")
    return model.seen


@pytest.mark.parametrize(
    ("wrap", "accumulate"),
    [("bare", 1), ("dataloader", 1), ("workers", 2), ("prepared", 1), ("used", 3)],
)
def test_hugging_faces_trainer_resumes(tmp_path, monkeypatch, wrap, accumulate):
    monkeypatch.setattr("gc.collect", lambda: 0)  # It would take most of the time.
    used = new_loader()

    def make():
        if wrap == "prepared":
            return accelerate.Accelerator(cpu=True).prepare(new_loader().as_dataloader())
        return used if wrap == "used" else WRAPS[wrap](new_loader())

    wanted = unbroken(range(3))
    assert train_with_transformers(make, tmp_path, None, accumulate) == wanted
    starts = [step for step in range(2 * STEPS) if step % STEPS % accumulate == 0]
    for updates, done in list(enumerate(starts))[1 :: 3 if accumulate == 1 else 1]:
        assert train_with_transformers(make, tmp_path, updates, accumulate) == wanted[done:], done


def test_hugging_faces_trainer_takes_ragged_columns_as_the_manual_says(tmp_path):
    class Bags(torch.nn.EmbeddingBag):
        def forward(self, items):
            return {"loss": super().forward(items.values, items.offsets).sum()}

    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return fl.Loader(numbered(9).select("items"), 3, to="torch")

        def _prepare_input(self, batch):
            return accelerate.utils.send_to_device(batch, self.args.device)

    arguments = transformers.TrainingArguments(tmp_path, num_train_epochs=1, use_cpu=True)
    assert Trainer(Bags(9, 2, include_last_offset=True), arguments).train().global_step == 3


@pytest.fixture
def accelerator():
    return accelerate.Accelerator(cpu=True)


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
def test_accelerate_saves_and_loads_the_position(accelerator, tmp_path, wrap):
    loader = wrap(new_loader())
    accelerator.register_for_checkpointing(loader)
    batches = iter(loader)
    next(batches), next(batches)
    accelerator.save_state(tmp_path)
    rest = batches_of(batches)
    accelerator.load_state(tmp_path)
    with pytest.raises(ValueError, match="already resumes"):
        list(accelerate.skip_first_batches(loader, 2))
    assert batches_of(loader) == rest == unbroken([0])[2:]


@pytest.mark.parametrize("wrap", ["dataloader", "workers"])
def test_a_prepared_dataloader_counts_epochs_and_skips_batches(accelerator, wrap):
    prepared = accelerator.prepare(WRAPS[wrap](new_loader()))
    assert batches_of(prepared) + batches_of(prepared) == unbroken([0, 1])
    for epoch in (7, 3):
        prepared.set_epoch(epoch)
        seen = batches_of(accelerate.skip_first_batches(prepared, 3)) + batches_of(prepared)
        assert seen == unbroken([epoch, epoch + 1])[3:]


def test_a_prepared_dataloader_undoes_a_look_and_leaves_an_abandoned_epoch(accelerator):
    prepared = accelerator.prepare(new_loader(epoch=5).as_dataloader())
    next(iter(prepared))
    assert [rows for _ in range(2) for rows in batches_of(islice(prepared, 2))] == unbroken(
        [5, 6], 2
    )


def test_a_prepared_dataloader_gives_no_state_that_is_ahead(accelerator):
    loader = new_loader()
    for step, _ in enumerate(accelerator.prepare(loader.as_dataloader()), 1):
        if step < STEPS:
            with pytest.raises(RuntimeError, match="register_for_checkpointing"):
                loader.state_dict()
    assert (loader.state_dict()["epoch"], loader.state_dict()["units"]) == (1, 0)


def test_accelerate_steps_at_an_epochs_end_as_the_manual_says():
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=3)
    loader, stepped = new_loader(), []
    for _ in islice(loader.repeat(), 2 * STEPS):
        if loader.step == 0:
            accelerator.step = -1
        with accelerator.accumulate():
            stepped.append(accelerator.sync_gradients)
    assert stepped == [False, False, True, True] * 2


def test_accelerate_cannot_shard_the_rows_again():
    loader = new_loader(rank=0, world_size=2).as_dataloader()
    with pytest.raises(ValueError, match="out of prepare"):
        accelerate.data_loader.prepare_data_loader(loader, num_processes=2, process_index=0)


def test_a_rebuilt_dataloader_gives_tensors_on_the_loaders_device():
    batch = next(iter(accelerate.skip_first_batches(new_loader(device="meta"), 1)))
    assert batch["row"].is_meta


def stateful(workers):
    parts = new_loader().as_dataloader()
    return StatefulDataLoader(parts.dataset, None, sampler=parts.sampler, num_workers=workers)


def prepared_as_stateful(workers):
    loader = new_loader().as_dataloader(num_workers=workers)
    return accelerate.data_loader.prepare_data_loader(loader, use_stateful_dataloader=True)


@pytest.mark.parametrize("make", [stateful, prepared_as_stateful])
@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("taken", [1, 3])
def test_torchdata_resumes_in_a_later_epoch(make, workers, taken):
    first, second = make(workers), make(workers)
    assert batches_of(first) == unbroken([0])
    batches = iter(first)
    list(islice(batches, taken))
    second.load_state_dict(first.state_dict())
    assert batches_of(second) + batches_of(second) == unbroken([1, 2])[taken:]


def test_a_distributed_checkpoint_with_the_keys_of_version_1_loads(tmp_path):
    state = new_loader().state_dict()
    keys = "order_version", "seed", "epoch", "global_batch"
    state = {key: state[key] for key in keys} | {
        "version": 1,
        "units": 6,
        "fingerprint": state["fingerprint"].rpartition("-")[0],
    }
    torch.distributed.checkpoint.save({"loader": state}, checkpoint_id=tmp_path)
    loader = new_loader()
    torch.distributed.checkpoint.load({"loader": loader}, checkpoint_id=tmp_path)
    assert batches_of(loader) == unbroken([0])[2:]
