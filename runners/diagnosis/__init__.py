"""Why a run is red, a fix that has been planned, and the releases nearby that pass. Nothing here makes a verdict."""
