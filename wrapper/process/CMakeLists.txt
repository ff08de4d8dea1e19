ffmafix_layer(wrapper/process LINKS Boost::headers Threads::Threads)
