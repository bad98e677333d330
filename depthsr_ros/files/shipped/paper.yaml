# The method as Xie et al. (ICME 2014) describe it: hole filling, the Shock filter and sparse coding.
/**:
  ros__parameters:
    scale: 4
    method: sparse
    # The least-squares result. It leaves points in mid-air, so it is for comparison, not for a robot.
    edges: soft
    denoise:
      strength: 0.0
    holes:
      remove_speckles: false
