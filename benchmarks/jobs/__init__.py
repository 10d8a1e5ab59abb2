"""Each public function as a job on a specimen of the zoo, beside a plain NumPy version of it.

`JOBS` in each module maps a name to `(ours, plain)`. `ours(specimen)` calls the package.
`plain(specimen, result)` does the same job as a careful user would write it with NumPy and SciPy.
It is handed our result only to match the size of the job, such as its starts, steps or grid.
"""
