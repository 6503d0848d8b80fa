"""Cases, controls and their masses. Every study design ends here, and every metric starts here.

A cell is one model at one horizon in one cohort. A subject's mass is its sampling weight times
its censoring weight.
"""
