/** Returns the paths of a run that validation/gather.py wrote to BOLDRANK_DATA. */
export function getRealRunPaths(name: string): { bold: string; mask: string } {
  const stem = `${Deno.env.get("BOLDRANK_DATA")}/real/${name}`;
  return { bold: `${stem}_bold.nii.gz`, mask: `${stem}_mask.nii.gz` };
}
