"""The probe and the processes of the demo and the live benchmark."""
