// A worker thread's entry: every module that defines a task.
import "./io/speculative_inflate.ts";
import "./algorithms/order/displace.ts";
import "./algorithms/filters/percentiles.ts";
import "./algorithms/filters/stencil.ts";
import "./algorithms/smoothness/links.ts";
import "./algorithms/smoothness/redundancy.ts";
import "./compute/threads/eigens.ts";
import "./compute/threads/filter_covariance.ts";
import "./compute/threads/pages.ts";
import "./compute/threads/passes.ts";
import "./compute/threads/run_products.ts";
import { serve } from "./compute/threads/serve.ts";

// Only a decomposition needs the first of these, and only a group the second,
// so no other command waits for them.
serve(() =>
  Promise.all([
    import("./algorithms/denoise/quality.ts"),
    import("./algorithms/denoise/remove.ts"),
    import("./algorithms/denoise/volume_model.ts"),
    import("./formats/threaded_gzip.ts"),
    import("./algorithms/ica/starts.ts"),
    import("./algorithms/ica/symmetric_maps.ts"),
    import("./algorithms/ica/third_moments.ts"),
    import("./algorithms/ica/z_maps.ts"),
    import("./formats/fsl/stats_files.ts"),
  ]), () =>
  Promise.all([
    import("./algorithms/group/agreement.ts"),
    import("./stages/dualreg/collect.ts"),
    import("./stages/dualreg/regress_runs.ts"),
    import("./stages/gica/reduce_runs.ts"),
  ]));
