# A sparse cloud for Nav2's costmaps and collision monitor.
/**:
  ros__parameters:
    scale: 2
    cloud:
      # Every second input pixel: 1 cm apart at 3 m, so that a thin chair leg is still seen.
      stride: 4
      # A hole filled with background would clear a real obstacle, and one with foreground mark a false one.
      include_filled: false
      organised: false
      max_range_m: 5.0
      max_rate_hz: 10.0
