PYTHON ?= python3
VENV := .venv

# With ROS 2 sourced, the venv sees the system's packages and keeps its NumPy, SciPy and OpenCV.
ifdef ROS_DISTRO
FLAVOUR := $(ROS_DISTRO)
VENV_FLAGS := --system-site-packages
SYSTEM_VERSION = $(shell $(PYTHON) -c "import $(1); print('$(1)==' + $(1).__version__)" 2>/dev/null)
MISSING_OPENCV = $(shell $(PYTHON) -c "import cv2" 2>/dev/null || echo ,opencv)
# Recent numba fails to import beside the older coverage that ROS's development tools install.
PACKAGES = -e ".[bags,test$(MISSING_OPENCV)]" "coverage>=7.6.1" \
	$(call SYSTEM_VERSION,numpy) $(call SYSTEM_VERSION,scipy)
else
FLAVOUR := wheels
PACKAGES = -e ".[bags,test,opencv,kilted]"
endif

READY := $(VENV)/.ready-$(FLAVOUR)
OTHER_FLAVOUR := $(filter-out $(VENV)/.flavour-$(FLAVOUR),$(wildcard $(VENV)/.flavour-*))

.PHONY: setup demo test

setup: $(READY)

demo: setup
	$(VENV)/bin/depthsr demo

test: setup
	$(VENV)/bin/python -m pytest $(PYTEST_ARGS)

# A venv made for another ROS is emptied first: the rclpy wheels must never lie over a real one.
$(READY): setup.py pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) $(if $(OTHER_FLAVOUR),--clear) $(VENV)
	@touch $(VENV)/.flavour-$(FLAVOUR)
	$(VENV)/bin/python -m pip install -qq --disable-pip-version-check $(PACKAGES)
	@touch $@
