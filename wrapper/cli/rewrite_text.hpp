#pragma once

#include "rewriter/support/file_metadata.hpp"
#include "wrapper/cli/rewrite_job.hpp"
#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {

/// Says what became of one file, and where the settings have not had their full effect.
Exit tell_outcome(const RewriteJob& job, const std::string& input, const std::string& output);

/// Lists code that no rewrite on disk reaches.
void tell_left(const std::vector<ImageAudit>& left, const std::string& file);

/// `file` is empty if there were several.
void warn_of_unmatched(const std::vector<std::string>& patterns, const std::string& file);

/// Only root may keep another user's ownership, or capabilities.
void warn_of_lost_metadata(const std::filesystem::path& file, const FileMetadata& before);

}  // namespace ffmafix::cli
