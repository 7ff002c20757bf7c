# A keyword spotter on WAV files. Their listing keeps each speaker in one split.
name: spoken-digits
model: {path: data/spotter.pt2}
dataset: {path: data/recordings, label: label}
search: {time_limit_seconds: 300}
