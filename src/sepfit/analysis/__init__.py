"""Variances, effects and dependence: functions over sums of trains and laws."""
