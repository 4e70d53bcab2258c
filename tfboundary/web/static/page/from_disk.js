// A browser loads no module from a file: address, so only a classic script can say why.
if (location.protocol === "file:") {
  document.getElementById("stage")?.setAttribute("data-mode", "failed");
  document
    .getElementById("failure")
    ?.append("This page needs a web server. Run “tfboundary site --serve”, or upload it.");
}
