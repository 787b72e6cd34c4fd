"""Judge a file's rows as lone samples, for the command and for notebooks alike."""

from dgawatch.files.fleet_file import warn_of_unmatched
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import Samples, read_samples
from dgawatch.files.sheets import File
from models.diagnosis.lone_sample import SampleDiagnoses, diagnose_samples
from models.learning.model import Model
from models.units import Fleet


def diagnose_file(
    file: File, options: ReadOptions, fleet: Fleet, model: Model, assume_fault: bool
) -> tuple[Samples, SampleDiagnoses]:
    samples = read_samples(file, options, fleet)
    warn_of_unmatched(fleet, samples.transformers)
    units = [fleet.settings_for(name) for name in samples.transformers]
    settings = [units[unit] for unit in samples.unit.tolist()]
    return samples, diagnose_samples(
        samples.gases, settings, model, assume_fault=assume_fault, oil=samples.oil
    )
