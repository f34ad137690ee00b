// All that the page shows follows from the URL's fragment, so every view can be linked to.

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const query = (fields) =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null && value !== ""));

export const to = (place) => `#${query(place)}`;

/** This view with some fields changed, from the start of its list. */
export const changed = (fields) => to({ ...here(), offset: null, ...fields });

/** For small steps, which would otherwise flood the browser's history. */
export const adjust = (fields) => location.replace(changed(fields));
