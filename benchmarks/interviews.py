"""The simulated stand-in for DAIC-WOZ that several benchmarks read: 142 archives of 15 minutes, about 3 GB."""

from benchmarks.timing import scratch
from voicedask.settings.simulation import Simulation
from voicedask.simulation.interviews import simulate_interviews


def simulated_interviews(participants=142, minutes=15):
    folder = scratch() / f"interviews-{participants}x{minutes:g}"
    simulate_interviews(folder, Simulation(participants=participants, minutes=minutes))
    return folder


if __name__ == "__main__":
    print(simulated_interviews())
